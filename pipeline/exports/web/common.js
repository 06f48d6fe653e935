const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const words = JSON.parse($("words").textContent);
const say = (key, ...values) => words[key].replace(/\{(\d)\}/g, (_, i) => values[i]);

// Strings among the children become text nodes, so users' words are never read as markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function clock(seconds) {
  const whole = Math.floor(Math.max(0, seconds));
  const two = (n) => String(n % 60).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  return `${minutes >= 60 ? `${Math.floor(minutes / 60)}:${two(minutes)}` : minutes}:${two(whole)}`;
}
