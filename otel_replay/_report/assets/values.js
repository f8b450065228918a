// Recorded data into elements. All of it enters the page through `el`, and only as text.
"use strict";

const LONG_TEXT = 1500, MANY_ITEMS = 100;
const INVISIBLE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const MOST_COLUMNS = 12;
/** By how their base64 starts. WebP and WAV differ only from the ninth byte on. */
const MEDIA = [
  ["img", "image/png", /^(?:data:image\/[\w.+-]+;base64,)?(?=iVBORw0KGgo|\/9j\/|R0lGOD|UklGR.{7}RUJQ)/],
  ["audio", "audio/mpeg", /^data:audio\/[\w.+-]+;base64,|^(?=UklGR.{7}QVZF|SUQz[A-B]|T2dnUw|ZkxhQ)/],
];

/** What is being searched for, as a RegExp, or null. */
let needle = null;
let holders = new Map();

/** A value as Python writes it, which takes no quotes. */
class Repr extends String {}
/** A number that JavaScript would change. */
class Digits extends Repr {}

/** An object's own order puts keys that look like numbers first. */
const ENTRIES = Symbol();
const entriesOf = (value) => value[ENTRIES] ?? Object.entries(value);

function unpack(nodes) {
  const values = [];
  for (const node of nodes) {
    if (!Array.isArray(node)) {
      values.push(node);
      continue;
    }
    const parts = node.slice(1).map((number) => values[number]);
    const object = () => {
      const entries = [];
      for (let at = 0; at < parts.length; at += 2) entries.push([parts[at], parts[at + 1]]);
      return Object.assign(Object.create(null), Object.fromEntries(entries), { [ENTRIES]: entries });
    };
    const joined = () => (Array.isArray(parts[0]) ? parts.flat() : parts.reduce((a, b) => a + b));
    values.push([() => parts, object, joined, () => new Digits(parts[0]), () => new Repr(parts[0])][node[0]]());
  }
  return values;
}

/** As JSON, with every key in its place and every digit kept. */
function json(value, indent = "") {
  if (value instanceof Digits && /^-?\d/.test(value)) return String(value);
  if (!isCompound(value)) return JSON.stringify(value);
  const isList = Array.isArray(value), inner = `${indent}  `;
  const lines = entriesOf(value).map(([key, item]) => `\n${inner}${isList ? "" : `${JSON.stringify(key)}: `}${json(item, inner)}`);
  const content = lines.length ? `${lines.join(",")}\n${indent}` : "";
  return isList ? `[${content}]` : `{${content}}`;
}

const exactly = (value) => (typeof value === "string" || value instanceof Repr ? String(value) : json(value));

/** The start of a value, on one line. */
function preview(value, room = 200) {
  if (!isCompound(value)) return typeof value === "string" ? JSON.stringify(value.slice(0, room)) : String(value).slice(0, room);
  const isList = Array.isArray(value);
  let text = "";
  for (const [key, item] of entriesOf(value)) {
    if (text) text += ", ";
    if (text.length >= room) return `${isList ? "[" : "{"}${text}…`;
    text += (isList ? "" : `${key}: `) + preview(item, Math.max(room - text.length - 1, 0));
  }
  return isList ? `[${text}]` : `{${text}}`;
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
const isCompound = (value) => value !== null && typeof value === "object" && !(value instanceof Repr);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const duration = (ms) => (ms >= 1000 ? `${(ms / 1000).toFixed(ms < 1e4 ? 2 : 1)} s` : `${+ms.toFixed(ms < 10 ? 1 : 0)} ms`);

function button(label, action) {
  const element = el("button", "link", label);
  element.type = "button";
  element.addEventListener("click", () => action(element));
  return element;
}

function putOnClipboard(copying, text) {
  copying.clipboardData.setData("text/plain", text);
  copying.preventDefault();
}

/** It copies what `text` gives, whatever is folded away or made visible on the page. */
function copyButton(text, label = "Copy") {
  const element = button(label, async () => {
    const write = (copying) => putOnClipboard(copying, text());
    // Only a file or an HTTPS page has `navigator.clipboard`, and only Safari needs it.
    document.addEventListener("copy", write);
    let done = document.execCommand("copy");
    document.removeEventListener("copy", write);
    done ||= await navigator.clipboard?.writeText(text()).then(() => true, () => false);
    element.textContent = done ? "Copied" : "The browser refused to copy";
    setTimeout(() => (element.textContent = label), 2000);
  });
  element.classList.add("copy");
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
  text = String(text);
  const pieces = text.split(new RegExp(`(${needle.source})`, "i"), 2000);
  const rest = text.slice(pieces.join("").length);
  return [pieces.map((piece, index) => (index % 2 ? el("mark", "", piece) : piece)), rest];
}

/** Folded from the start on, or from the last match. */
function longText(text) {
  const last = needle && [...text.matchAll(new RegExp(needle, "gi"))].at(-1);
  const end = (last?.index ?? 0) + LONG_TEXT;
  if (text.length < end * 1.2) return marked(text);
  const rest = () => marked(text.slice(end));
  return [marked(text.slice(0, end)), more(`… ${count(text.length - end, "more character")}`, rest)];
}

function media(text) {
  for (const [tag, type, start] of text.length > 64 ? MEDIA : []) {
    const prefix = start.exec(text);
    if (!prefix) continue;
    // Browsers tell the real format from the bytes.
    const element = Object.assign(el(tag), { alt: "A recorded image", controls: true, src: `data:${type};base64,${text.slice(prefix[0].length)}` });
    element.addEventListener("error", () => element.replaceWith(el("span", "quiet", "(media that this browser cannot show) ")));
    return el("span", "string", element, more("as text", () => longText(text)));
  }
}

function scalar(value) {
  if (typeof value !== "string") return el("span", "literal", longText(String(value)));
  const quote = () => el("span", "quiet", '"');
  return media(value) ?? el("span", "string", quote(), longText(value), quote());
}

/** The first of many items, or up to the last match, and a button for more. */
function batches(items, build, wrap = (rest) => rest, start = 0) {
  const end = Math.max(start, needle && !start ? items.findLastIndex(holds) : 0) + MANY_ITEMS;
  const rest = end < items.length && wrap(button(`… ${(items.length - end).toLocaleString("en")} more`, () => {
    rest.replaceWith(...batches(items, build, wrap, end).filter(Boolean));
  }));
  return [...items.slice(start, end).map(build), rest];
}

function table(columns, rows) {
  const cell = (value) => el("td", "", value !== undefined && tree(value, 3));
  const wide = (rest) => el("tr", "", Object.assign(el("td", "", rest), { colSpan: columns.length + 1 }));
  const line = ([number, row]) => el("tr", "", el("th", "quiet", number), row.map(cell));
  const head = el("tr", "", el("th"), columns.map((name) => el("th", "", marked(name))));
  return el("div", "table", el("table", "", el("thead", "", head), el("tbody", "", batches([...rows.entries()], line, wide))));
}

/** For a list of flat records that have the same fields, their names. */
function sharedFields(list) {
  const namesOf = (item) => (isCompound(item) && !Array.isArray(item) ? entriesOf(item).map(([name]) => name) : []);
  const names = namesOf(list[0]), key = JSON.stringify(names);
  const isShort = (value) => !isCompound(value) && String(value).length <= 200;
  const fits = (item) => JSON.stringify(namesOf(item)) === key && Object.values(item).every(isShort);
  return list.length > 2 && names.length > 0 && names.length <= MOST_COLUMNS && list.every(fits) && names;
}

function tree(value, depth = 0) {
  if (!isCompound(value)) return scalar(value);
  const entries = entriesOf(value), isList = Array.isArray(value);
  if (!entries.length) return el("span", "literal", isList ? "[]" : "{}");
  const names = isList && sharedFields(value);
  if (names) return table(names, value.map((item) => names.map((name) => item[name])));
  const field = ([key, item]) => {
    const passesForOther = !isList && typeof key === "string" && /^(?:-?[\d.]*|True|False|None)$/.test(key);
    const name = el("span", "key", marked(passesForOther ? `"${key}"` : key));
    const size = isCompound(item) ? entriesOf(item).length : 0;
    if (!size) return el("div", "field", name, tree(item));
    const label = [name, el("span", "quiet", Array.isArray(item) && `${count(size, "item")} `, el("span", "preview", preview(item)))];
    const small = depth < 3 && entries.length <= 20 && (size <= 12 || (Array.isArray(item) && Boolean(sharedFields(item))));
    return fold(label, () => tree(item, depth + 1), small || holds(item));
  };
  return el("div", "tree", batches(entries, field));
}
