// One labelled control, with its range and a place for what is wrong with it.

import { html } from "./dom.js";
import { choice, short, unit } from "./words.js";

export function drawField(field, id, { value, earlier, locked, change }) {
  const shared = { id, name: field.name, disabled: locked, "aria-describedby": `${id}-hint ${id}-remark` };
  shared.input = (event) => change(event.target.value);
  const control = field.kind === "category" ? menu(field, value, earlier, shared) : box(field, value, earlier, shared);
  return html(
    "div",
    { class: "field" },
    html("label", { for: id }, field.label, unit(field) && html("span", {}, ` ${unit(field)}`)),
    control,
    html("div", {}, html("small", { id: `${id}-hint` }, locked ? "From the scan" : hint(field)), html("p", { id: `${id}-remark` })),
  );
}

/** Say that a value is wrong or only unusual, or with neither, say nothing. */
export function remark(control, { problem = "", caution = "" }) {
  const place = document.getElementById(`${control.id}-remark`);
  control.setAttribute("aria-invalid", Boolean(problem));
  place.className = problem ? "problem" : "caution";
  place.textContent = problem || caution;
  if (problem) control.closest("details")?.setAttribute("open", "");
}

function box(field, value, earlier, shared) {
  return html("input", {
    ...shared,
    value: typeof value === "number" ? short(value) : value,
    placeholder: typeof earlier !== "number" ? null : field.name === "age" ? "worked out" : `was ${short(earlier)}`,
    // A phone's keypad of decimals has no minus sign.
    inputmode: field.low !== null && field.low >= 0 ? "decimal" : null,
    spellcheck: "false",
  });
}

function menu(field, value, earlier, shared) {
  const options = [...new Set([...field.choices, ...(value === undefined ? [] : [String(value)])])];
  return html(
    "select",
    shared,
    html("option", { value: "" }, earlier === undefined ? "Not known" : `Was: ${choice(field.name, earlier)}`),
    options.map((option) => html("option", { value: option, selected: option === String(value) }, choice(field.name, option))),
  );
}

function hint(field) {
  if (field.kind === "category") return "";
  if (field.score || field.high - field.low <= 2 && field.kind === "whole") return `${field.low} to ${field.high}`;
  return field.usual ? `Usually ${short(field.usual[0], 2)} to ${short(field.usual[1], 2)}` : "";
}
