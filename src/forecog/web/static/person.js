// The person on the page. Visits are rows of the tidy layout, and may hold more than the form shows.

export class Person {
  constructor(fields, visits = [{ years: 0 }], name = "") {
    this.fields = fields;
    this.visits = structuredClone(visits);
    this.name = name;
    this.scan = null;
    this.edited = false;
  }

  get isBlank() {
    const told = (visit) => Object.keys(visit).some((name) => name !== "years");
    return !this.scan && !this.visits.some(told);
  }

  set(position, field, text) {
    const value = field.kind === "category" ? text : asNumber(text.trim());
    for (const visit of field.constant ? this.visits : [this.visits[position]]) {
      if (value === "") delete visit[field.name];
      else visit[field.name] = value;
      if (field.name === "years") for (const name of ["origin", "date"]) delete visit[name];
      if (field.name === "mmse" && visit.mmse_converted) visit.mmse_converted = 0;
    }
    this.edited = true;
  }

  /** A year after the last, with the facts that do not change. */
  addVisit() {
    const last = this.visits.at(-1);
    const fixed = this.fields.filter((field) => field.constant && Object.hasOwn(last, field.name));
    const years = Math.max(-1, ...this.visits.map((visit) => visit.years).filter(Number.isFinite)) + 1;
    this.visits.push({ years, ...Object.fromEntries(fixed.map(({ name }) => [name, last[name]])) });
    this.edited = true;
  }

  removeVisit(position) {
    this.visits.splice(position, 1);
    // An only visit has no field for its time, so a faulty one could not be put right.
    if (this.visits.length === 1 && !Number.isFinite(this.visits[0].years)) this.visits[0].years = 0;
    this.edited = true;
  }

  /** A field's values in order of time, at the visits before the given years. */
  values(name, before = Infinity) {
    const measured = this.visits.filter((visit) => visit.years < before && Object.hasOwn(visit, name));
    return measured.sort((first, second) => first.years - second.years).map((visit) => visit[name]);
  }

  /** What the scan gives for a field, in place of any typed value. */
  scanned(name) {
    return this.scan?.[`${name}_ml`] ?? this.scan?.[name];
  }
}

/** A decimal comma is taken as one unless it could mark thousands. Other text is left for the server to judge. */
function asNumber(text) {
  const plain = /^[+-]?[1-9]\d{0,2},\d{3}$/.test(text) ? text : text.replace(",", ".");
  return /^[+-]?(\d+\.?\d*|\.\d+)$/.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : text;
}
