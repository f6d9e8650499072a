// The card that shows the risk, and how sure it is.

import { iconArray, points, timeChart } from "./charts.js";
import { card, html } from "./dom.js";
import { capital, ofHundred, percent, span } from "./words.js";

const INTERVAL_MEANING =
  "The 90% interval shows how far the figure could have differed, had the model learned from another cohort of the " +
  "same size and kind. It does not cover a wrong model, people unlike those in training, or errors in what you entered.";
const IGNORES_DEATH = "This model does not allow for death, so the risk is that of people who live so long.";

/** Whether the model gives this person a risk at the chosen horizon. */
export const hasRisk = ({ model, now }) => Number.isFinite(now[model.outputs.risk?.column]);

/** The risk in one line. */
export function riskGist({ model, now }) {
  const { label, column } = model.outputs.risk;
  const range = interval(now, column);
  return `Risk of ${label} in ${span(now.horizon)}: ${ofHundred(now[column])} of 100${range && ` (${range})`}`;
}

export function riskCard(view) {
  if (!hasRisk(view)) return null;
  const { model, now } = view;
  const { risk, competing, ignores_death: ignoresDeath } = model.outputs;
  const reached = Math.round(100 * now[risk.column]);
  const diedFirst = competing ? Math.min(Math.round(100 * now[competing.column]), 100 - reached) : 0;
  const verb = risk.column === "risk_endpoint" ? "reach" : "develop";
  const figure = capital(ofHundred(now[risk.column]));
  const sentence = `of 100 people like this would ${verb} ${risk.label} within ${span(now.horizon)}`;
  const range = interval(now, risk.column);
  const entry = (kind, people, fate, column) => {
    const ownRange = interval(now, column);
    return html("li", { class: kind }, `${capital(ofHundred(people / 100))} ${fate}`, ownRange && ` (${ownRange})`);
  };
  return card(
    "risk",
    `Risk of ${risk.label}`,
    html(
      "p",
      { class: "headline" },
      html("b", { id: "of-hundred" }, figure),
      ` ${sentence}.`,
      range && html("span", { id: "interval" }, ` 90% interval: ${range}.`),
    ),
    html(
      "div",
      { class: "pair" },
      iconArray(`${figure} ${sentence}`, [["event", reached], ["competing", diedFirst]]),
      riskChart(view),
    ),
    html(
      "ul",
      { class: "key" },
      entry("event", reached, `${verb} ${risk.label}`),
      competing && entry("competing", diedFirst, `${competing.label} first`, competing.column),
      entry("free", 100 - reached - diedFirst, competing ? "neither" : "do not"),
    ),
    html(
      "div",
      { class: "aside" },
      html("p", {}, now.median_onset && `Time until half have it: ${now.median_onset}. `, ignoresDeath && IGNORES_DEATH),
      html("p", {}, range ? INTERVAL_MEANING : "This model does not say how sure its risk is."),
    ),
  );
}

/** The risks by year. A model that has them only at some horizons gets no line between those. */
function riskChart({ model, answer: { forecast }, now }) {
  const { risk, competing } = model.outputs;
  const events = [competing && { ...competing, kind: "competing" }, { ...risk, kind: "event" }].filter(Boolean);
  const from = (rows, ...ends) =>
    events.map(({ column, kind }) => ({ kind, points: points(rows, ...ends.map((end) => column + end)) }));
  const isCurve = !model.only_horizons.length;
  if (points(forecast, risk.column).length < 2) return null;
  const range = interval(now, risk.column);
  const reading = `${percent(now[risk.column])} at ${span(now.horizon)}${range && `, with a 90% interval of ${range}`}`;
  return timeChart({
    label: `The risk of ${risk.label} by year, reaching ${reading}`,
    lines: isCurve ? from(forecast, "") : [],
    bands: isCurve ? from(forecast, "_low", "_high") : [],
    whiskers: isCurve ? [] : from(forecast, "_low", "_high"),
    dots: isCurve ? from([now], "").slice(-1) : from(forecast, ""),
    floor: 0,
    ceiling: 1,
    least: 1,
    format: (tick) => `${Math.round(100 * tick)}%`,
  });
}

/** A risk's interval in people of 100, or "" if it has none. */
function interval(row, column) {
  const ends = [row[`${column}_low`], row[`${column}_high`]];
  return ends.every(Number.isFinite) ? [...new Set(ends.map(ofHundred))].join(" to ") : "";
}
