const player = $("player");
const sentences = data.sentences.map(([start, end, size, pieces, speaker, asks]) => ({ start, end, size, pieces, speaker, asks }));
const MARGIN = 0.12; // seconds played on either side of a sentence

let wordsSoFar = 0;
for (const sentence of sentences) {
  sentence.place = data.duration ? sentence.start : wordsSoFar; // on the timeline: seconds, or words without times
  wordsSoFar += sentence.size;
}
const wordCount = Math.max(1, wordsSoFar);
const extent = data.duration || wordCount;
const sentenceAt = (place) => Math.max(0, sentences.findLastIndex((s) => s.place <= place + MARGIN + 0.06));
const chapterOf = (i) => data.chapters.findLastIndex(([first]) => first <= i);

// Lines

const marked = (pieces, tag, odd = 1) => pieces.map((piece, i) => (i % 2 === odd && piece.trim() ? make(tag, "", piece) : piece));

function line(i, content, previous) {
  const { start, speaker, asks } = sentences[i];
  const text = make("span", "", ...content);
  if (speaker && (asks || speaker !== previous?.speaker)) {
    text.prepend(make("b", "speaker", asks ? `${speaker} · ${say("question")}` : speaker), " ");
  }
  const row = make("p", "line", make("button", "time", start === null ? `§${i + 1}` : clock(start)), text);
  row.dataset.sentence = i;
  return row;
}

const rows = sentences.map((sentence, i) => line(i, marked(sentence.pieces, "mark"), sentences[i - 1]));
data.chapters.forEach(([first, title], n) => {
  const part = make("div", "part", make("h3", "", title), ...rows.slice(first, data.chapters[n + 1]?.[0]));
  $("transcript").append(part);
});
$("doubts").hidden = !sentences.some((sentence) => sentence.pieces.length > 1);

// The summary

let chosen = [];
let spans = []; // what "Play the summary" plays
let playing = -1; // the span being played

function showSummary(count) {
  chosen = data.order.slice(0, count).sort((a, b) => a - b);
  const shown = document.createDocumentFragment();
  chosen.forEach((i, n) => {
    const chapter = chapterOf(i);
    if (chapter >= 0 && (!n || chapter !== chapterOf(chosen[n - 1]))) shown.append(make("h3", "", data.chapters[chapter][1]));
    const short = data.short[i];
    const content = !short ? marked(sentences[i].pieces, "mark") : $("dropped").checked ? marked(short[1], "del", 0) : [short[0]];
    const row = line(i, content, sentences[chosen[n - 1]]);
    row.classList.toggle("continues", chosen[n - 1] === i - 1 && chapter === chapterOf(i - 1));
    shown.append(row);
  });
  $("summary").replaceChildren(shown);
  spans = [];
  for (const { start, end } of chosen.map((i) => sentences[i]).filter((s) => s.start !== null)) {
    const last = spans.at(-1);
    if (last && start - last[1] < 0.6) last[1] = Math.max(last[1], end + MARGIN);
    else spans.push([Math.max(0, start - MARGIN), end + MARGIN]);
  }
  const size = chosen.reduce((sum, i) => sum + sentences[i].size, 0);
  const seconds = spans.reduce((sum, [start, end]) => sum + end - start, 0);
  $("share").textContent = `${Math.round((100 * size) / wordCount)}%`;
  $("saving").textContent = data.duration
    ? say("{0} of {1}, saves {2}", clock(Math.min(seconds, extent)), clock(extent), clock(extent - seconds))
    : say("{0} of {1} words", size, wordCount);
  if (playing >= 0) playSpan(spans.findIndex(([, end]) => end > player.currentTime));
  drawTimeline();
  return size;
}

function playSpan(n) {
  playing = n < spans.length ? n : -1;
  $("play").textContent = say(playing < 0 ? "Play the summary" : "Stop");
  if (playing < 0) return player.pause();
  const [start, end] = spans[n];
  if (player.currentTime < start || player.currentTime >= end) player.currentTime = start;
  player.play().catch(() => {});
}

function leaveSummary() {
  if (playing >= 0) $("play").textContent = say("Play the summary");
  playing = -1;
}

// The timeline

let term = null;
let current = -1;
let playhead;

function drawTimeline() {
  const shapes = [];
  const add = (tag, attributes, text = "") => {
    const shape = document.createElementNS($("timeline").namespaceURI, tag);
    for (const name in attributes) shape.setAttribute(name, attributes[name]);
    shape.textContent = text;
    shapes.push(shape);
    return shape;
  };
  const x = (i) => (i in sentences ? Math.min(1000, (1000 * sentences[i].place) / extent) : 1000);
  const count = Math.max(1, Math.min(90, sentences.length));
  const bars = Array.from({ length: count }, () => ({ height: 0, chosen: false }));
  const picked = new Set(chosen);
  sentences.forEach((_, i) => {
    const [from, to] = [x(i), x(i + 1)].map((at) => Math.min(count - 1, Math.floor((at * count) / 1000)));
    for (const bar of bars.slice(from, Math.max(from + 1, Math.min(to, from + 3)))) {
      bar.height = Math.max(bar.height, data.importance[i]);
      bar.chosen ||= picked.has(i);
    }
  });
  bars.forEach((bar, n) => {
    const height = 4 + 88 * bar.height;
    add("rect", { class: bar.chosen ? "bar chosen" : "bar", x: (1000 * n) / count, y: 96 - height, width: 760 / count, height, rx: 2 });
  });
  data.chapters.forEach(([first], n) => {
    const left = n ? x(first) : 0;
    const width = x(data.chapters[n + 1]?.[0]) - left;
    add("rect", { class: "band", x: left, y: 104, width: Math.max(1, width - 4), height: 38, rx: 6 });
    if (width > 36) add("text", { x: left + width / 2 - 2, y: 132 }, n + 1);
  });
  for (const i of term?.sentences ?? []) add("circle", { class: "tick", cx: Math.max(8, Math.min(992, x(i))), cy: 158, r: 8 });
  playhead = add("rect", { class: "playhead", x: current < 0 ? -9 : x(current), y: 0, width: 3, height: 146 });
  $("timeline").replaceChildren(...shapes);
}

// Moving about

function highlight(i, reveal) {
  if (i === current && !reveal) return;
  current = i;
  for (const old of document.querySelectorAll("[aria-current]")) old.removeAttribute("aria-current");
  const marks = [rows[i], $("summary").querySelector(`[data-sentence="${i}"]`), $("chapters").children[chapterOf(i)]];
  for (const element of marks) element?.setAttribute("aria-current", "true");
  playhead.setAttribute("x", (1000 * sentences[i].place) / extent);
  if (!reveal && !$("follow")?.checked) return;
  const box = $("transcript");
  box.scrollTop += rows[i].getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
}

function jump(i, play, time = sentences[i].start - MARGIN) {
  leaveSummary();
  const audible = player && !player.error && sentences[i].start !== null;
  if (audible) player.currentTime = Math.max(0, time);
  if (audible && play) player.play().catch(() => {});
  highlight(i, true);
  if (!audible || !play) $("transcript").scrollIntoView({ block: "nearest" });
}

function openAddress() {
  const [, kind, value] = location.hash.match(/^#([st])=(\d+(?:\.\d+)?)$/) ?? [];
  if (kind === "s" && value in sentences) jump(+value, false);
  if (kind === "t" && sentences.length) jump(sentenceAt(+value), false, +value);
}

for (const [name, places] of data.terms) {
  const button = make("button", "term", name);
  button.setAttribute("aria-pressed", "false");
  button.addEventListener("click", () => {
    term = { name, sentences: places, at: term?.name === name ? (term.at + 1) % places.length : 0 };
    for (const other of $("terms").children) other.setAttribute("aria-pressed", other === button);
    for (const [i, row] of rows.entries()) row.classList.toggle("mentions", places.includes(i));
    $("mention").textContent = say("{0}: mention {1} of {2}", name, term.at + 1, places.length);
    drawTimeline();
    jump(places[term.at], true);
  });
  $("terms").append(button);
}

document.addEventListener("click", ({ target }) => {
  const row = target.closest("[data-sentence]");
  if (row && (target.closest("button") || getSelection().isCollapsed)) jump(+row.dataset.sentence, true);
});
$("timeline").addEventListener("click", ({ clientX }) => {
  const { left, width } = $("timeline").getBoundingClientRect();
  if (sentences.length) jump(sentenceAt(((clientX - left) / width) * extent), true);
});
$("length").addEventListener("input", () => {
  let room = ($("length").value * wordCount) / 100;
  const fitting = data.order.findIndex((i) => (room -= sentences[i].size) < -sentences[i].size / 2);
  const count = data.ends.find((end) => end >= (fitting < 0 ? sentences.length : fitting)); // a passage stays whole
  showSummary($("length").value === $("length").defaultValue ? data.chosen : count);
});
$("dropped")?.addEventListener("change", () => showSummary(chosen.length));
addEventListener("hashchange", openAddress);

if (player) {
  const watch = () => {
    if (playing >= 0 && !player.seeking && player.currentTime >= spans[playing][1]) playSpan(playing + 1);
  };
  setInterval(watch, 30); // "timeupdate" alone comes too seldom to stop between two words
  player.addEventListener("timeupdate", () => {
    watch();
    if (data.duration && sentences.length) highlight(sentenceAt(player.currentTime), false);
  });
  player.addEventListener("seeking", () => {
    const [start, end] = spans[playing] ?? [];
    if (player.currentTime < start - 0.5 || player.currentTime > end + 0.5) leaveSummary(); // the listener moved
  });
  player.addEventListener("ended", leaveSummary);
  const missing = () => ($("missing").hidden = !player.error);
  player.addEventListener("error", missing);
  missing();
  $("play").addEventListener("click", () => playSpan(playing < 0 ? 0 : -1));
}

$("length").defaultValue = Math.max(1, Math.round((100 * showSummary(data.chosen)) / wordCount));
openAddress();
