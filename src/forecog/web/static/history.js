// Every value at every visit that the forecast was made from. On paper, this stands in for the form.

import { card, html } from "./dom.js";
import { count, day, measured, span, unit } from "./words.js";

// As many as fit across a sheet.
const VISITS_A_TABLE = 7;

export function visitsCard({ model, answer: { visits, values } }) {
  const parts = Array.from({ length: Math.ceil(visits.length / VISITS_A_TABLE) }, (_, part) =>
    visits.slice(part * VISITS_A_TABLE, (part + 1) * VISITS_A_TABLE),
  );
  const radiomics = Object.keys(values).filter((name) => !model.fields.some((field) => field.name === name)).length;
  return card(
    "values",
    `Made from ${count(visits.length, "visit")}`,
    parts.map((part) => html("div", { class: "scroller", tabindex: 0 }, table(model, part, visits.at(-1)))),
    radiomics && html("p", {}, `Also ${count(radiomics, "radiomics feature")}.`),
  );
}

function table(model, visits, latest) {
  const heading = (visit) => {
    const ago = visit === latest ? "Latest" : `${span(latest.years - visit.years)} earlier`;
    return html("th", { scope: "col" }, ago, visit.date && html("small", {}, day(visit.date)));
  };
  const row = (field) => {
    const text = (visit) => (Object.hasOwn(visit, field.name) ? measured({ ...field, unit: "" }, visit[field.name]) : "–");
    const label = html("th", { scope: "row" }, field.label, unit(field) && html("span", {}, ` ${unit(field)}`));
    return html("tr", {}, label, visits.map((visit) => html("td", {}, text(visit))));
  };
  const given = model.fields.filter(({ name }) => visits.some((visit) => Object.hasOwn(visit, name)));
  const head = html("thead", {}, html("tr", {}, html("td", {}), visits.map(heading)));
  return html("table", {}, head, html("tbody", {}, given.map(row)));
}
