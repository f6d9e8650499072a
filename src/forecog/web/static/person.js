// The person on the page. Visits are rows of the tidy layout, in order of time, and may hold more than the form shows.

const YEAR_MS = 365.25 * 24 * 60 * 60 * 1000;
// What a row says about itself, and not about the person.
const MARKS = ["years", "date", "origin", "mmse_converted", "synthetic"];

export class Person {
  /** By visit: the scan's `file` name, and then its `features` or an `error`. */
  scans = new Map();
  edited = false;
  #removed = [];
  /** Typing a date changes no visit's `years`. They follow the dates only when they are needed. */
  #yearsAreStale = false;

  /** `name` is the ID that a table gave. Someone who is typed in may be given a `label` in its place. */
  constructor(model, visits = [{ years: 0 }], name = "") {
    this.model = model;
    this.visits = structuredClone(visits);
    this.name = name;
    this.label = "";
    this.clock = visits.every((visit) => visit.date) ? "date" : "years";
  }

  /** The visits that a forecast is made from. One with only a time and the fixed facts tells nothing new. */
  get counted() {
    const isNews = (name) => !this.#field(name)?.constant;
    const told = this.visits.filter((visit) => this.scans.get(visit)?.features || facts(visit).some(isNews));
    return told.length ? told : this.visits.filter((visit) => facts(visit).length).slice(0, 1);
  }

  /** Whether anything here exists nowhere else. */
  get isUnsaved() {
    return this.edited && (this.counted.length > 0 || this.scans.size > 0);
  }

  /** The counted visits as the server takes them. A time that the form does not show is never sent in place of one. */
  get request() {
    const { counted } = this;
    const years = this.#years();
    const timed = (visit) => {
      if (this.clock === "years") return { ...visit, date: undefined };
      return { ...visit, ...(visit.date ? movedTo(visit, years.get(visit)) : { years: undefined, origin: undefined }) };
    };
    return { visits: counted.map(timed), scans: counted.map((visit) => this.scans.get(visit)?.features ?? null) };
  }

  set(visit, field, text) {
    const value = field.kind === "category" || field.kind === "date" ? text : asNumber(text.trim());
    for (const each of field.constant ? this.visits : [visit]) {
      if (value === "") delete each[field.name];
      else each[field.name] = value;
    }
    if (field.name === "mmse" && visit.mmse_converted) visit.mmse_converted = 0;
    if (field.name === this.clock) this.#retime(visit);
    this.edited = true;
  }

  /** Change between years and dates. The visits stay as far apart as they were. */
  changeClock() {
    if (this.clock === "date") {
      for (const [visit, years] of this.#years()) Object.assign(visit, movedTo(visit, years));
      this.#yearsAreStale = false;
    }
    this.clock = this.clock === "date" ? "years" : "date";
    this.#sort();
  }

  /** A year after the last visit (`step` is 1) or before the first (-1), with the facts that do not change. */
  addVisit(step) {
    const times = this.visits.map((visit) => step * visit.years).filter(Number.isFinite);
    const years = times.length ? step * (Math.max(...times) + 1) + 0 : 0;
    const visit = { years, ...this.#fixedFacts() };
    this.visits.splice(step > 0 ? this.visits.length : 0, 0, visit);
    return visit;
  }

  /** Gives the way to put it back. */
  removeVisit(visit) {
    const position = this.visits.indexOf(visit);
    const takeAgeBack = this.#handOnAge(visit);
    this.edited ||= this.counted.includes(visit);
    this.#removed.push(...this.visits.splice(position, 1));
    return () => {
      takeAgeBack?.();
      this.visits.splice(position, 0, Object.assign(visit, this.#fixedFacts()));
      this.#sort();
    };
  }

  /** A field's latest value before this visit. */
  before(visit, name) {
    const earlier = this.visits.slice(0, this.visits.indexOf(visit));
    return earlier.findLast((each) => Object.hasOwn(each, name))?.[name];
  }

  /** Keep only what another model asks for on the same scale, and name what had to go. */
  moveTo(model) {
    if (model.id === this.model.id) return [];
    const isKept = (name) => model.fields.some((field) => field.name === name && isAlike(field, this.#field(name)));
    const visits = [...this.visits, ...this.#removed];
    const dropped = [...new Set(visits.flatMap(facts))].filter((name) => !isKept(name));
    const lost = dropped.map((name) => this.#field(name)?.label ?? name);
    if (this.scans.size) lost.push("the scan");
    for (const visit of visits) for (const name of dropped) delete visit[name];
    this.scans.clear();
    this.model = model;
    return lost;
  }

  #field(name) {
    return this.model.fields.find((field) => field.name === name);
  }

  #fixedFacts() {
    return Object.fromEntries(Object.entries(this.visits.at(-1)).filter(([name]) => this.#field(name)?.constant));
  }

  #retime(visit) {
    delete visit.origin;
    if (this.clock === "years") delete visit.date;
    else this.#yearsAreStale = true;
    this.#sort();
  }

  /**
   * Each visit's time in years. Dated visits are as far apart as their dates, and begin where the first of them did.
   * A visit without a date moves with the dated one before it.
   */
  #years() {
    const dated = this.#yearsAreStale ? this.visits.filter((visit) => visit.date) : [];
    const firstDate = Math.min(...dated.map((visit) => Date.parse(visit.date)));
    const typed = dated.map((visit) => visit.years).filter(Number.isFinite);
    const firstYears = typed.length ? Math.min(...typed) : 0;
    const years = new Map();
    let shift = 0;
    for (const visit of this.visits) {
      const isTimed = Number.isFinite(visit.years);
      if (dated.includes(visit)) {
        years.set(visit, firstYears + (Date.parse(visit.date) - firstDate) / YEAR_MS);
        if (isTimed) shift = years.get(visit) - visit.years;
      } else if (isTimed) years.set(visit, visit.years + shift);
    }
    return years;
  }

  /**
   * Later ages are worked out from the first that is given. If that is at a visit which is about to go, the nearest
   * visit gets its own age. Gives the way to take that back.
   */
  #handOnAge(visit) {
    if (!Number.isFinite(visit.age) || this.before(visit, "age") !== undefined) return undefined;
    const position = this.visits.indexOf(visit);
    const nearestFirst = [...this.visits.slice(position + 1), ...this.visits.slice(0, position).reverse()];
    const heir = nearestFirst.find((each) => this.counted.includes(each)) ?? nearestFirst[0];
    const years = this.#years();
    const age = Number((visit.age + years.get(heir) - years.get(visit)).toFixed(2));
    if (Object.hasOwn(heir, "age") || !Number.isFinite(age)) return undefined;
    heir.age = age;
    return () => heir.age === age && delete heir.age;
  }

  /** A visit with no time keeps its place. */
  #sort() {
    const time = (visit) => (this.clock === "date" ? Date.parse(visit.date) : visit.years);
    const isTimed = (visit) => Number.isFinite(time(visit));
    const timed = this.visits.filter(isTimed).sort((one, other) => time(one) - time(other));
    this.visits = this.visits.map((visit) => (isTimed(visit) ? timed.shift() : visit));
  }
}

const facts = (visit) => Object.keys(visit).filter((name) => !MARKS.includes(name));

/** A visit's times if it were at `years`. A scan that followed it still follows it by as long. */
const movedTo = (visit, years) => ({ years, ...("origin" in visit && { origin: visit.origin + years - visit.years }) });

/** A value that a table brought without a field has no known scale. */
const isAlike = (field, old) => old && field.source === old.source && field.unit === old.unit;

/** A decimal comma is taken as one unless it could mark thousands. Other text is left for the server to judge. */
function asNumber(text) {
  const signed = text.replace("−", "-");
  const plain = /^[+-]?[1-9]\d{0,2},\d{3}$/.test(signed) ? signed : signed.replace(",", ".");
  return /^[+-]?(\d+\.?\d*|\.\d+)$/.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : text;
}
