// Elements are built here and nowhere else. A string is only ever added as text, so it cannot become markup.

export const byId = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const card = (id, title, ...body) => html("section", { class: "card", id }, html("h2", {}, title), body);

export const button = (label, click) => html("button", { type: "button", click }, label);

/** Let a button stand for a hidden file input, and call `chosen` with the files. */
export function onFiles(buttonId, inputId, chosen) {
  byId(buttonId).addEventListener("click", () => byId(inputId).click());
  byId(inputId).addEventListener("change", ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) chosen(files);
  });
}

/** Replace what an element holds. Lists are flattened, and anything falsy is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}
