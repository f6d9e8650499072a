// The visits as tabs, in order of time.

import { byId, html } from "./dom.js";
import { day, yearNumber } from "./words.js";

const MOST_SPELT_OUT = 4;

/** Tabs are updated where they stand, so that an answer's arrival cannot swallow a click or take the focus. */
export function drawTabs(person, chosen, faulty) {
  const list = byId("tabs");
  const { visits } = person;
  while (list.children.length > visits.length) list.lastChild.remove();
  while (list.children.length < visits.length) list.append(emptyTab(list.children.length));
  for (const [position, visit] of visits.entries()) {
    const tab = list.children[position];
    const [title, time] = tab.children;
    title.textContent = `${visits.length <= MOST_SPELT_OUT ? "Visit " : ""}${position + 1}`;
    time.textContent = when(person, visit) + (person.scans.get(visit)?.features ? ", scan" : "");
    tab.ariaLabel = `Visit ${position + 1}, ${time.textContent}`;
    tab.ariaSelected = String(visit === chosen);
    tab.tabIndex = visit === chosen ? 0 : -1;
    tab.classList.toggle("faulty", faulty.includes(visit));
  }
  byId("visit").setAttribute("aria-labelledby", `tab-${visits.indexOf(chosen)}`);
}

/** Call `choose` with the position of each tab that the pointer or the keyboard picks. */
export function onTabChosen(choose) {
  const list = byId("tabs");
  const positionOf = (target) => [...list.children].indexOf(target.closest("[role=tab]"));
  const pick = (position) => {
    choose(position);
    list.children[position].focus();
  };
  list.addEventListener("click", ({ target }) => target !== list && pick(positionOf(target)));
  list.addEventListener("keydown", (event) => {
    const [here, tabs] = [positionOf(event.target), list.children.length];
    const there = { ArrowLeft: here - 1, ArrowRight: here + 1, Home: 0, End: tabs - 1 }[event.key];
    if (there === undefined) return;
    event.preventDefault();
    pick((there + tabs) % tabs);
  });
}

function emptyTab(position) {
  const attributes = { type: "button", role: "tab", id: `tab-${position}`, "aria-controls": "visit" };
  return html("button", attributes, html("span", {}), html("small", {}));
}

function when(person, visit) {
  if (person.clock === "date") return visit.date ? day(visit.date) : "no date";
  return Number.isFinite(visit.years) ? `year ${yearNumber(visit.years)}` : "no time";
}
