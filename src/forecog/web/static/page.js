// Joins the form to the results, and sees to it that nothing typed is lost without a word.

import { getModel, server } from "./api.js";
import { button, byId, fill, html } from "./dom.js";
import { Form } from "./form.js";
import { Person } from "./person.js";
import { Results } from "./results.js";
import { TablePicker } from "./table.js";
import { canUndo, offerUndo } from "./undo.js";
import { count, listed } from "./words.js";

const TYPING_PAUSE_MS = 150;
const MOST_NAMED = 12;

let model = await firstModel();
let person;

const results = new Results((remarks) => form.mark(remarks));
const form = new Form({
  changed: () => results.update(TYPING_PAUSE_MS),
  removed: (owner, visit, putBack) =>
    offerUndo("A visit was removed.", () => {
      putBack();
      bringBack(owner, visit);
    }),
});
const tables = new TablePicker(model.limits, {
  leaving: () => results.withdraw(),
  picked: ({ visits, participant }) => open(new Person(model, visits, participant)),
});

function open(next, visit) {
  const previous = person;
  if (previous !== next) announce();
  if (previous !== next && previous?.isUnsaved) offerUndo(putAway(previous), () => bringBack(previous));
  const lost = next.moveTo(model);
  if (lost.length) announce(`This model cannot use these, so they were taken out: ${listed(lost, MOST_NAMED)}.`);
  person = next;
  byId("label").value = person.label;
  byId("labelling").hidden = Boolean(person.name);
  form.show(person, visit);
  results.show(person);
}

function putAway({ name, label, counted }) {
  const age = counted.find((visit) => Number.isFinite(visit.age))?.age;
  const who = name || label || (age ? `someone aged ${Math.floor(age)}` : "someone");
  return `What you entered for ${who} (${count(counted.length, "visit")}) was put away.`;
}

function bringBack(earlier, visit) {
  tables.pointAt(earlier.name);
  open(earlier, visit);
}

function start(visits, name) {
  tables.forget();
  open(new Person(model, visits, name));
}

async function firstModel() {
  for (;;) {
    const answer = await getModel();
    announce();
    if (!answer.error) return answer;
    await new Promise((retry) => announce(answer.error, button("Try again", retry)));
  }
}

async function changeModel() {
  const answer = await getModel();
  if (answer.error) return announce(answer.error, button("Try again", changeModel));
  model = answer;
  announce();
  tables.forget();
  results.introduce(model);
  open(person);
}

function announce(text, action) {
  fill(byId("notice"), text && [html("span", {}, text), action]);
}

const showExample = () => start(model.example, "a made-up person");

server.addEventListener("replaced", () =>
  announce("forecog was restarted with another model.", button("Use the new model", changeModel)),
);
window.addEventListener("beforeunload", (event) => (person.isUnsaved || canUndo()) && event.preventDefault());
byId("label").addEventListener("input", ({ target }) => {
  person.label = target.value.trim();
  results.name();
});
byId("example").addEventListener("click", showExample);
byId("clear").addEventListener("click", () => start());
byId("print").addEventListener("click", () => window.print());

results.introduce(model);
if (model.opens_on_example) showExample();
else start();
