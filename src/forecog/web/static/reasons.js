// The cards that say what the forecast rests on.

import { bar } from "./charts.js";
import { card, html } from "./dom.js";
import { fieldOf, shownChances, shownScores } from "./outlook.js";
import { hasRisk } from "./risk.js";
import { capital, count, listed, measured, signed, span } from "./words.js";

const MOST_DRIVERS = 6;
const MOST_NAMED = 8;
const MOST_DOUBTS = 5;
// The banner, the risk's card and the lists of missing and unusual values say these in full.
const SAID_ELSEWHERE = /^(synthetic|outside the training data|not measured):|^the formula ignores death$/;

export function driversCard(view) {
  const { model, answer } = view;
  const drivers = answer.explanation.filter(({ effect }) => effect).slice(0, MOST_DRIVERS);
  if (!drivers.length || !explainsWhatIsShown(view)) return null;
  const { subject, scale, units, higherIsWorse } = explained(model, answer.explained_at);
  const largest = Math.abs(drivers[0].effect);
  const row = ({ measure, label, value, typical, effect }) => {
    const field = fieldOf(model, measure);
    const first = measure === "age" ? value : (answer.visits.find((visit) => Object.hasOwn(visit, measure))?.[measure] ?? value);
    const course = [...new Set([first, value].map((each) => measured({ ...field, unit: "" }, each)))].join(" → ");
    const values = value !== null && html("small", {}, `${course}, against ${measured(field, typical)}`);
    const change = signed(scale * effect, scale * largest < 1 ? 2 : 1);
    const kind = effect > 0 === higherIsWorse ? "worsens" : "improves";
    return html("li", {}, html("span", {}, label, values), bar(0.5, 0.5 + effect / largest / 2, kind), html("b", {}, change));
  };
  const caption = `The change in ${subject}, in ${units}, against a typical value at every visit. It describes the model, not causes.`;
  return card("drivers", "What drives it", html("ul", { class: "bars" }, drivers.map(row)), html("p", { class: "aside" }, caption));
}

export function cautions({ model, answer, now, doubts }) {
  const warnings = answer.warnings.filter((text) => !SAID_ELSEWHERE.test(text)).map(sentence);
  const withheld = model.outputs.scores.flatMap((name) => {
    if (now[name] === null) return `${fieldOf(model, name).label} is not forecast further ahead than it was followed in training.`;
    return Object.hasOwn(answer.contradicted, name) ? answer.contradicted[name] : [];
  });
  const texts = [...warnings, ...withheld, ...answer.notes];
  const more = doubts.length > MOST_DOUBTS && html("p", {}, `And ${doubts.length - MOST_DOUBTS} more, beside their fields.`);
  const banners = [
    ...texts.map((text) => html("p", { class: "banner" }, text)),
    doubts.length && html("div", { class: "banner" }, doubts.slice(0, MOST_DOUBTS), more),
  ];
  return banners.some(Boolean) && html("div", { id: "cautions" }, banners);
}

export function gapsCard({ model, answer }) {
  const label = (name) => fieldOf(model, name).label;
  const missing = model.fields.filter(({ name }) => answer.missing.includes(name)).map((field) => field.label);
  if (answer.missing.length > missing.length) missing.push(count(answer.missing.length - missing.length, "radiomics feature"));
  const line = (lead, names, meaning) =>
    names.length && html("p", {}, html("b", {}, lead), ` ${listed(names, MOST_NAMED)}. `, html("span", { class: "aside" }, meaning));
  const lines = [
    line("Unusual:", answer.unusual.map(label), "The model saw few people with such values, so trust it less."),
    line("Missing:", missing, model.is_formula ? "The formula puts its own values in their place." : "The forecast does without them."),
  ];
  const likeTraining = model.is_formula ? "" : ", and its latest value is like those that the model learned from";
  const whole = html("p", {}, `Nothing. Every input is given${likeTraining}.`);
  return card("gaps", "Missing or unusual", lines.some(Boolean) ? lines : whole);
}

function explainsWhatIsShown(view) {
  const { risk, scores } = view.model.outputs;
  if (risk) return hasRisk(view);
  return scores.length ? shownScores(view).includes(scores[0]) : shownChances(view).length > 0;
}

/** The model explains its risk, or else its first score, or else its last class. */
function explained(model, horizon) {
  const { risk, scores, classes } = model.outputs;
  const chance = { scale: 100, units: "percentage points", higherIsWorse: true };
  if (risk) return { subject: `the risk within ${span(horizon)}`, ...chance };
  if (!scores.length) return { subject: `the chance of ${classes.at(-1).label}`, ...chance };
  const field = fieldOf(model, scores[0]);
  const units = field.unit || "its own units";
  return { subject: `${field.label} in ${span(horizon)}`, scale: 1, units, higherIsWorse: field.worse !== "low" };
}

const sentence = (text) => `${capital(text.replace(/^(is|has|already) /, "this person $1 "))}.`;
