const SHOWN = 40;
const MAY_VARY = /[^\x00-\x7f]/g;

// Case, accents and the two Chinese scripts don't matter. Each character stays one, so a match's place is the text's.
const plainOf = new Map(Object.entries(data.simplified));
function fold(text) {
  return text
    .replace(MAY_VARY, (c) => {
      if (!plainOf.has(c)) plainOf.set(c, /[\u00c0-\u024f\uff01-\uff5e]/.test(c) ? c.normalize("NFKD")[0] : c === "’" ? "'" : c);
      return plainOf.get(c);
    })
    .toLowerCase();
}

const lines = data.lectures.flatMap(([title, page, texts, starts]) =>
  texts.map((text, i) => ({ title, page, text, i, start: starts[i], plain: fold(text) })),
);

function result({ title, page, text, i, start, plain }, parts) {
  const inside = new Array(text.length).fill(false);
  for (const part of parts) {
    for (let at = plain.indexOf(part); at >= 0; at = plain.indexOf(part, at + 1)) inside.fill(true, at, at + part.length);
  }
  const said = make("span", "");
  for (let from = 0, to = 1; to <= text.length; to++) {
    if (inside[to] === inside[from]) continue;
    said.append(inside[from] ? make("mark", "", text.slice(from, to)) : text.slice(from, to));
    from = to;
  }
  const anchor = make("a", "", make("span", "time", start === null ? title : `${title} · ${clock(start)}`), said);
  anchor.href = `${page}#s=${i}`;
  return make("li", "", anchor);
}

function search() {
  const query = fold($("query").value.trim());
  const parts = query.split(/\s+/).filter(Boolean).map((part) => part.replace(/(?<=[a-z]{2}[^s])s$/, ""));
  const found = parts.length ? lines.filter(({ plain }) => parts.every((part) => plain.includes(part))) : [];
  const merit = ({ plain }) => {
    const at = plain.indexOf(query);
    return at < 0 ? 0 : /[a-z]/.test(plain[at - 1] ?? "") && /^[a-z]/.test(query) ? 1 : 2;
  };
  const ranked = [[], [], []];
  for (const item of found) ranked[2 - merit(item)].push(item);
  $("results").replaceChildren(...ranked.flat().slice(0, SHOWN).map((item) => result(item, parts)));
  $("count").textContent = parts.length ? say("Results: {0}", found.length) : "";
}

$("query").addEventListener("input", search);
search();
