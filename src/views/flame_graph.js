// Zoom and search. A frame knows its place in nanoseconds; names only ever go in as text.
"use strict";

const picture = document.documentElement;
const [margin, character, inset] = ["margin", "character", "inset"].map(
  (key) => Number(picture.dataset[key]));
const span = picture.viewBox.baseVal.width - 2 * margin;
const [reset, details, matched, box, search] = ["reset", "details", "matched", "box", "search"].map(
  (id) => document.getElementById(id));

// Parents come before their children, and siblings from left to right.
const frames = Array.from(document.querySelectorAll(".frame"), (element) => ({
  element,
  name: element.dataset.name,
  start: Number(element.dataset.start),
  end: Number(element.dataset.start) + Number(element.dataset.time),
  depth: Number(element.dataset.depth),
}));

function fit(text, width) {
  const letters = Array.from(text);
  const room = Math.floor((width - inset) / character);
  if (letters.length <= room) return text;
  return room < 3 ? "" : letters.slice(0, room - 1).join("") + "…";
}

function zoom(target) {
  const scale = span / (target.end - target.start);
  for (const frame of frames) {
    const start = Math.max(frame.start, target.start);
    const width = (Math.min(frame.end, target.end) - start) * scale;
    frame.element.style.display = width > 0 ? "" : "none";
    if (width <= 0) continue;
    const x = margin + (start - target.start) * scale;
    const [, rectangle, label] = frame.element.children;
    frame.element.classList.toggle("outer", frame.depth < target.depth);
    rectangle.setAttribute("x", x);
    rectangle.setAttribute("width", width > 2 ? width - 0.5 : width);
    label.setAttribute("x", x + inset);
    label.textContent = fit(frame.name, width);
  }
  reset.style.display = target.depth ? "inline" : "";
}

// The text as it stands, or as a regular expression if it is one.
function matcher(text) {
  try {
    const pattern = new RegExp(text);
    return (name) => name.includes(text) || pattern.test(name);
  } catch {
    return (name) => name.includes(text);
  }
}

function highlight(text) {
  const matches = matcher(text);
  let time = 0;
  let countedUpTo = 0;
  for (const frame of frames) {
    const isMatch = text !== "" && frame.depth > 0 && matches(frame.name);
    frame.element.classList.toggle("match", isMatch);
    if (isMatch && frame.start >= countedUpTo) {
      time += frame.end - frame.start;
      countedUpTo = frame.end;
    }
  }
  matched.textContent = text && `${(100 * time / frames[0].end).toFixed(1)}% matched`;
}

if (frames.length) {
  for (const frame of frames) {
    frame.element.addEventListener("click", () => zoom(frame));
    frame.element.addEventListener("mouseenter", () => {
      details.textContent = fit(frame.element.firstChild.textContent, span * 0.6);
    });
    frame.element.addEventListener("mouseleave", () => (details.textContent = ""));
  }
  reset.addEventListener("click", () => zoom(frames[0]));
  search.addEventListener("input", () => highlight(search.value));
  window.addEventListener("keydown", (event) => {
    const wantsSearch = event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey));
    if (event.key === "Escape") {
      zoom(frames[0]);
      highlight((search.value = ""));
    } else if (wantsSearch && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });
  box.removeAttribute("display");
  window.scrollTo(0, picture.viewBox.baseVal.height); // a tall graph starts at its foot
}
