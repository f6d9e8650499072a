// Joins the form to the results.

import { getModel, postForecast } from "./api.js";
import { byId, fill, html } from "./dom.js";
import { Form } from "./form.js";
import { chancesCard, fieldOf, gist, riskCard, scoresCard } from "./outlook.js";
import { Person } from "./person.js";
import { cautions, driversCard, gapsCard, valuesCard } from "./reasons.js";
import { ScanPicker, TablePicker } from "./uploads.js";
import { span } from "./words.js";

const TYPING_PAUSE_MS = 150;
const CURVE_STEPS = 10;

const model = await getModel();
const form = new Form(model, () => update(TYPING_PAUSE_MS));
const tables = new TablePicker(model.limits, ({ visits, participant }) => open(visits, participant));
const scans = new ScanPicker(model, (scan) => {
  person.scan = scan;
  form.show(person, form.position);
  update();
});
let person;
let horizon = model.horizons.usual;
let turn = 0;

function open(visits, name) {
  person = new Person(model.fields, visits, name);
  scans.forget();
  form.show(person);
  fill(byId("cards"));
  update();
}

/** Answers may come in any order, and only the one to the latest change is shown. */
async function update(pause = 0) {
  const mine = ++turn;
  byId("results").setAttribute("aria-busy", true);
  byId("who").textContent = person.name && ` for ${person.name}${person.edited ? " (edited)" : ""}`;
  await new Promise((resume) => setTimeout(resume, pause));
  if (mine !== turn) return;
  const request = { visits: person.visits, scan: person.scan, horizons: curveHorizons(), explain_at: horizon };
  const answer = person.isBlank ? {} : await postForecast(request);
  if (mine !== turn) return;
  form.mark(answer);
  draw(answer);
  byId("results").setAttribute("aria-busy", false);
}

function curveHorizons() {
  if (model.fixed_horizons.length) return model.fixed_horizons;
  const last = Math.max(horizon, model.horizons.usual);
  return [horizon, ...Array.from({ length: CURVE_STEPS + 1 }, (_, step) => (last * step) / CURVE_STEPS)];
}

/** A forecast is never left on show beside values that it was not made from. */
function draw(answer) {
  const view = answer.forecast && { model, person, answer, now: answer.forecast.find((row) => row.horizon === horizon) };
  byId("synthetic").hidden = !(model.synthetic || answer.synthetic);
  fill(byId("message"), answer.error && complaint(answer));
  fill(byId("cards"), view ? cards(view) : !answer.error && invitation());
  fill(byId("gist"), view ? gist(view) : answer.error && "No forecast: see why");
}

const cards = (view) => [
  cautions(view),
  riskCard(view),
  scoresCard(view),
  driversCard(view),
  html("div", { class: "beside" }, chancesCard(view), gapsCard(view)),
  valuesCard(view),
];

function complaint({ error, problems }) {
  const line = ({ visits, name, message }) => {
    const place = [person.visits.length > 1 && visits.length && `Visit ${visits.join(", ")}`, name && fieldOf(model, name).label];
    return html("p", {}, place.some(Boolean) && html("b", {}, `${place.filter(Boolean).join(", ")}: `), message);
  };
  const lines = problems ? [html("h2", {}, "Please check"), problems.map(line)] : html("p", {}, error);
  return html("section", { class: "card refusal" }, lines);
}

const invitation = () =>
  html(
    "section",
    { class: "card invitation" },
    html("h2", {}, "Enter what you know"),
    html("p", {}, "The forecast appears here and follows as you type. Leave out anything that was not measured."),
  );

function horizonChoice(years) {
  const change = () => {
    horizon = years;
    update();
  };
  const radio = html("input", { type: "radio", name: "horizon", value: years, checked: years === horizon, change });
  return html("label", {}, radio, html("span", {}, span(years)));
}

function start(visits, name) {
  tables.forget();
  open(visits, name);
}

const showExample = () => start(model.example, "a made-up person");

byId("horizons").append(...model.horizons.offered.map(horizonChoice));
for (const [heading, text] of Object.entries(model.card)) {
  byId(heading.startsWith("Inputs") ? "inputs" : "facts").append(html("dt", {}, heading), html("dd", {}, text));
}
byId("synthetic").hidden = !model.synthetic;
byId("example").addEventListener("click", showExample);
byId("clear").addEventListener("click", () => start());
byId("print").addEventListener("click", () => window.print());
if (model.opens_on_example) showExample();
else start();
