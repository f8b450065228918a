// Recorded data into elements. All of it enters the page through `el`, and only as text.
"use strict";

const LONG_TEXT = 1500, MANY_ITEMS = 100;
const INVISIBLE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const IMAGE = /^(?:data:image\/\w+;base64,)?(?=iVBORw0KGgo|\/9j\/|R0lGOD|UklGR)/;

/** What is being searched for, as a RegExp, or null. */
let needle = null;
let holders = new Map();

/** A number that JavaScript cannot hold exactly. */
class Digits extends String {}

function unpack(nodes) {
  const values = [];
  for (const node of nodes) {
    if (!Array.isArray(node)) {
      values.push(node);
      continue;
    }
    const parts = node.slice(1).map((number) => values[number]);
    const object = () => {
      const fields = Object.create(null);
      for (let at = 0; at < parts.length; at += 2) fields[parts[at]] = parts[at + 1];
      return fields;
    };
    const joined = () => (Array.isArray(parts[0]) ? parts.flat() : parts.reduce((a, b) => a + b));
    values.push([() => parts, object, joined, () => new Digits(parts[0])][node[0]]());
  }
  return values;
}

function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(visible(String(child)));
  }
  return element;
}

const visible = (text) =>
  text.replace(INVISIBLE, (mark) => "\\u" + mark.charCodeAt(0).toString(16).padStart(4, "0"));
const isCompound = (value) => value !== null && typeof value === "object" && !(value instanceof Digits);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const duration = (ms) => (ms >= 1000 ? `${(ms / 1000).toFixed(ms < 1e4 ? 2 : 1)} s` : `${+ms.toFixed(ms < 10 ? 1 : 0)} ms`);

function button(label, action) {
  const element = el("button", "link", label);
  element.type = "button";
  element.addEventListener("click", () => action(element));
  return element;
}

/** A button that gives way to what it promises. */
function more(label, build) {
  return button(label, (self) => {
    const shown = el("span", "", build());
    shown.tabIndex = -1;
    self.replaceWith(shown);
    shown.focus({ preventScroll: true });
  });
}

/** Its content is built when it is first opened. */
function fold(label, build, open = false) {
  const details = el("details", "", el("summary", "", label));
  const fill = () => details.children.length === 1 && details.append(el("div", "inside", build()));
  details.addEventListener("toggle", fill);
  if (open) fill();
  details.open = open;
  return details;
}

function searchFor(text) {
  needle = text ? new RegExp(text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), "i") : null;
  holders = new Map();
}

/** Whether the search is found in a value. Repeats are one object, and are looked at once. */
function holds(value) {
  if (!needle || value === null || value === undefined) return false;
  if (!isCompound(value)) return needle.test(value);
  if (!holders.has(value)) {
    const keys = Array.isArray(value) ? [] : Object.keys(value);
    holders.set(value, keys.some(holds) || Object.values(value).some(holds));
  }
  return holders.get(value);
}

function marked(text) {
  if (!holds(text)) return text;
  const pieces = text.split(new RegExp(`(${needle.source})`, "i"), 400);
  const rest = text.slice(pieces.join("").length);
  return [pieces.map((piece, index) => (index % 2 ? el("mark", "", piece) : piece)), rest];
}

function longText(text) {
  const end = Math.max(needle ? text.search(needle) : 0, 0) + LONG_TEXT;
  if (text.length < end * 1.2) return marked(text);
  const rest = () => marked(text.slice(end));
  return [marked(text.slice(0, end)), more(`… ${count(text.length - end, "more character")}`, rest)];
}

function scalar(value) {
  if (typeof value !== "string") return el("span", "literal", marked(String(value)));
  const prefix = value.length > 64 && IMAGE.exec(value);
  if (!prefix) return el("span", "string", value ? longText(value) : el("span", "quiet", '""'));
  const image = el("img");
  image.alt = "A recorded image";
  // Browsers tell the real format from the bytes.
  image.src = "data:image/png;base64," + value.slice(prefix[0].length);
  return el("span", "string", image, more("as text", () => longText(value)));
}

function tree(value, depth = 0) {
  if (!isCompound(value)) return scalar(value);
  const entries = Object.entries(value);
  if (!entries.length) return el("span", "literal", Array.isArray(value) ? "[]" : "{}");
  const field = ([key, item]) => {
    const name = el("span", "key", marked(key));
    const size = isCompound(item) ? Object.keys(item).length : 0;
    if (!size) return el("div", "field", name, tree(item));
    const label = [name, el("span", "quiet", count(size, Array.isArray(item) ? "item" : "field"))];
    const small = depth < 3 && size <= 12 && entries.length <= 20;
    return fold(label, () => tree(item, depth + 1), small || holds(item));
  };
  const from = (start) => {
    const end = Math.max(start, needle && !start ? entries.findIndex(holds) : 0) + MANY_ITEMS;
    const rest = end < entries.length && more(`… ${entries.length - end} more`, () => from(end));
    return [entries.slice(start, end).map(field), rest];
  };
  return el("div", "tree", from(0));
}
