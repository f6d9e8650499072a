// Asks for the forecast and shows it. No figure stays on show beside values that it was not made from.

import { postForecast } from "./api.js";
import { button, byId, fill, html } from "./dom.js";
import { visitsCard } from "./history.js";
import { chancesCard, fieldOf, gist, scoresCard } from "./outlook.js";
import { cautions, driversCard, gapsCard } from "./reasons.js";
import { riskCard } from "./risk.js";
import { listed, span } from "./words.js";

// Long enough that a prompt answer replaces the figures without a flicker.
const GRACE_MS = 700;
const CURVE_STEPS = 10;
const MOST_SUGGESTED = 4;
const CLOCKS = { years: "Time", date: "Date" };

export class Results {
  #turn = 0;
  #grace = null;

  /** `answered` is given each answer's problems and doubts. */
  constructor(answered) {
    this.answered = answered;
  }

  /** Show a model's horizons and its card. */
  introduce(model) {
    const entries = (wanted) =>
      Object.entries(model.card)
        .filter(([heading]) => heading.startsWith("Inputs") === wanted)
        .map(([heading, text]) => [html("dt", {}, heading), html("dd", {}, text)]);
    this.horizon = model.horizons.usual;
    fill(byId("horizons"), html("legend", {}, "Look ahead"), model.horizons.offered.map((years) => this.#choice(years)));
    fill(byId("facts"), entries(false));
    fill(byId("inputs"), entries(true));
    byId("synthetic").hidden = !model.synthetic;
  }

  /** Another person's figures go at once. */
  show(person) {
    this.person = person;
    fill(byId("cards"));
    fill(byId("message"));
    fill(byId("gist"));
    this.update();
  }

  /** The figures are out of date. They fade, and unless new ones come at once they go. */
  withdraw() {
    byId("results").ariaBusy = "true";
    this.#grace ??= setTimeout(() => {
      byId("results").classList.add("waiting");
      fill(byId("gist"), "Waiting for the forecast…");
    }, GRACE_MS);
    return ++this.#turn;
  }

  /** Say whose figures these are. */
  name() {
    const { name, label, edited } = this.person;
    byId("who").textContent = name ? ` for ${name}${edited ? " (edited)" : ""}` : label && ` for ${label}`;
  }

  /** Answers may come in any order, and only the one to the latest change is shown. */
  async update(pause = 0) {
    const { person } = this;
    const turn = this.withdraw();
    this.name();
    await new Promise((resume) => setTimeout(resume, pause));
    if (turn !== this.#turn) return;

    const sent = person.counted;
    const request = { ...person.request, horizons: this.#curveHorizons(), explain_at: this.horizon };
    const answer = sent.length ? await postForecast(request) : { incomplete: true };
    if (turn !== this.#turn) return;

    const located = (remark) => ({ ...remark, visits: remark.visits.map((number) => sent[number - 1]) });
    const remarks = { problems: answer.problems?.map(located), doubts: answer.doubts?.map(located) };
    this.answered(remarks);
    this.#draw({ ...answer, ...remarks });
  }

  #draw(answer) {
    const { person, horizon } = this;
    const { model } = person;
    const now = answer.forecast?.find((row) => row.horizon === horizon);
    const view = now && { model, answer, now, doubts: answer.doubts.map((doubt) => remark(person, doubt)) };
    const refused = !view && !answer.incomplete && (answer.problems || !needed(model, answer).length);
    byId("synthetic").hidden = !(model.synthetic || answer.synthetic);
    fill(byId("message"), refused && this.#complaint(answer));
    fill(byId("cards"), view ? cards(view) : !refused && invitation(person, answer));
    fill(byId("gist"), view ? gist(view) : refused && "No forecast: see why");
    fill(byId("made"), view && `Made on ${new Date().toLocaleString("en-GB", { dateStyle: "long", timeStyle: "short" })}`);

    clearTimeout(this.#grace);
    this.#grace = null;
    byId("results").classList.remove("waiting");
    byId("results").ariaBusy = "false";
  }

  #complaint({ error, problems, unreachable }) {
    const lines = problems?.map((problem) => remark(this.person, problem));
    return html(
      "section",
      { class: "card refusal" },
      lines ? [html("h2", {}, "Please check"), lines] : html("p", {}, error),
      unreachable && button("Try again", () => this.show(this.person)),
    );
  }

  #curveHorizons() {
    const { fixed_horizons: fixed, only_horizons: only, horizons } = this.person.model;
    if (fixed.length || only.length) return fixed.length ? fixed : only;
    const last = Math.max(this.horizon, horizons.usual);
    return [this.horizon, last, ...Array.from({ length: CURVE_STEPS }, (_, step) => (last * step) / CURVE_STEPS)];
  }

  #choice(years) {
    const change = () => {
      this.horizon = years;
      this.update();
    };
    const radio = html("input", { type: "radio", name: "horizon", value: years, checked: years === this.horizon, change });
    return html("label", {}, radio, html("span", {}, span(years)));
  }
}

const cards = (view) => [
  cautions(view),
  riskCard(view),
  scoresCard(view),
  driversCard(view),
  html("div", { class: "beside" }, chancesCard(view), gapsCard(view)),
  visitsCard(view),
];

/** A problem or a doubt as a line that says where it is. */
function remark(person, { visits, name, message }) {
  const field = name && (Object.hasOwn(CLOCKS, name) ? { label: CLOCKS[person.clock] } : fieldOf(person.model, name));
  const numbers = visits.map((visit) => person.visits.indexOf(visit) + 1);
  const isPlaced = person.visits.length > 1 && numbers.length && !field?.constant;
  const which = `Visit${numbers.length > 1 ? "s" : ""} ${new Intl.ListFormat("en-GB").format(numbers.map(String))}`;
  const place = [isPlaced && which, field?.label].filter(Boolean).join(", ");
  return html("p", {}, place && html("b", {}, `${place}: `), message);
}

/** The labels of the inputs that a formula cannot do without, and that the person lacks. */
const needed = (model, { missing, incomplete }) =>
  model.fields.filter(({ name, required }) => required && (incomplete || missing?.includes(name))).map(({ label }) => label);

function invitation({ model, counted }, answer) {
  const inputs = model.fields.filter((field) => field.input).map((field) => field.label);
  const lacking = needed(model, answer).join(", ");
  const more = lacking
    ? `This formula still needs: ${lacking}.`
    : `This model needs at least one of its inputs: ${listed(inputs, MOST_SUGGESTED) || "a scan"}.`;
  const advice = lacking ? `This formula needs: ${lacking}.` : "Leave out anything that was not measured.";
  const [title, text] = counted.length
    ? ["Enter a little more", more]
    : ["Enter what you know", `The forecast appears here and follows as you type. ${advice}`];
  return html("section", { class: "card invitation" }, html("h2", {}, title), html("p", {}, text));
}
