// The cards for scores and diagnoses. Every card takes { model, answer, now }, where `now` is the chosen horizon's row.

import { bar, points, timeChart } from "./charts.js";
import { card, html } from "./dom.js";
import { hasRisk, riskGist } from "./risk.js";
import { capital, choice, percent, span, unit } from "./words.js";

/** The scores that the model gives at this horizon, and that no known fact contradicts. */
export const shownScores = ({ model, answer, now }) =>
  model.outputs.scores.filter((name) => now[name] !== null && !Object.hasOwn(answer.contradicted, name));

/** The chance of each later diagnosis or class that is still possible. Dementia settles them all. */
export function shownChances({ model, answer, now }) {
  const { stages, classes, competing } = model.outputs;
  const groups = stages.length ? [...stages, ...(competing ? [{ ...competing, label: `${competing.label} first` }] : [])] : classes;
  const isSettled = answer.visits.findLast((visit) => visit.diagnosis)?.diagnosis === "dementia";
  const possible = groups.filter(({ column }) => !Object.hasOwn(answer.contradicted, column));
  const total = possible.length < groups.length ? possible.reduce((sum, { column }) => sum + now[column], 0) : 1;
  if (isSettled || !total || groups.some(({ column }) => now[column] === null)) return [];
  return possible.map((group) => ({ ...group, chance: now[group.column] / total }));
}

/** The forecast in one line. */
export function gist(view) {
  const { model, now } = view;
  if (hasRisk(view)) return riskGist(view);
  const [score] = shownScores(view);
  if (!score) return "See the results";
  const field = fieldOf(model, score);
  return `${field.label} in ${span(now.horizon)}: ${figure(field, now[score])}`;
}

export function scoresCard(view) {
  const scores = shownScores(view);
  const banded = scores.some((name) => isBanded(view.now, name));
  const unasked = scores.filter((name) => !view.model.fields.some((field) => field.name === name));
  const caption = [
    "Dots are visits and the line is the forecast.",
    banded && " Nine in ten later scores should fall in the band.",
    unasked.map((name) => ` This model works out ${fieldOf(view.model, name).label} from other measures alone.`),
  ];
  return (
    scores.length &&
    card(
      "scores",
      `Scores in ${span(view.now.horizon)}`,
      html("div", { class: "panels" }, scores.map((name) => scorePanel(view, fieldOf(view.model, name)))),
      html("p", { class: "aside" }, caption),
    )
  );
}

export function chancesCard(view) {
  const { model, answer, now } = view;
  const groups = shownChances(view);
  if (!groups.length) return null;
  const reasons = model.outputs.classes.flatMap(({ column }) => answer.contradicted[column] ?? []);
  const row = ({ chance, label }) =>
    html("li", {}, html("span", {}, choice("diagnosis", label)), bar(0, chance, "chance"), html("b", {}, percent(chance)));
  const title = model.outputs.stages.length ? `Diagnosis in ${span(now.horizon)}` : "Which group";
  const caption = reasons.length && html("p", { class: "aside" }, reasons);
  return card("chances", title, html("ul", { class: "bars" }, groups.map(row)), caption);
}

function scorePanel({ answer, now }, field) {
  const { name } = field;
  const past = points(answer.history, name);
  const banded = isBanded(now, name);
  const range = banded ? ` (${figure(field, now[`${name}_low`])} to ${figure(field, now[`${name}_high`])})` : "";
  const value = `${figure(field, now[name])} ${unit(field)}`.trim();
  const chart = timeChart({
    label: `${field.label}, past and forecast: ${value}${range} in ${span(now.horizon)}`,
    lines: [{ kind: "past", points: past }, { kind: "score", points: points(answer.forecast, name) }],
    bands: banded ? [{ kind: "score", points: points(answer.forecast, `${name}_low`, `${name}_high`) }] : [],
    dots: [{ kind: "past", points: past }, { kind: "score", points: [[now.horizon, now[name]]] }],
    floor: field.low ?? undefined,
    ceiling: field.high ?? undefined,
    least: field.score && field.allowed ? (field.high - field.low) / 3 : Math.abs(now[name]) / 3,
  });
  const reading = html("span", {}, html("b", {}, value), range);
  return html("figure", { "data-score": name }, html("figcaption", {}, html("h3", {}, field.label), reading), chart);
}

export const fieldOf = (model, name) =>
  [...model.fields, ...model.unasked].find((field) => field.name === name) ?? { name, label: capital(name), unit: "" };

const isBanded = (row, name) => Number.isFinite(row[`${name}_low`]);

const figure = (field, value) =>
  String(Number(value.toFixed(Math.abs(field.usual?.[1] ?? field.high ?? value) < 5 ? 2 : 1)));
