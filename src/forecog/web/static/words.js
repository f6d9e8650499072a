// How numbers and codes are shown.

const CHOICES = {
  sex: { F: "Female", M: "Male" },
  diagnosis: { CN: "Cognitively normal", nondemented: "No dementia", dementia: "Dementia", dead: "Died" },
};

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const count = (number, noun) => `${number.toLocaleString("en-GB")} ${noun}${number === 1 ? "" : "s"}`;

export function span(years) {
  const months = Math.round(years * 12);
  if (months < 1) return count(Math.round(years * 365.25), "day");
  return months < 12 ? count(months, "month") : count(Number(years.toFixed(1)), "year");
}

export const yearNumber = (number) => String(Number(number.toFixed(2))).replace("-", "−");

export const day = (date) => new Date(date).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });

export const short = (number, digits = 4) =>
  String(Math.abs(number) >= 10 ** digits ? Math.round(number) : Number(number.toPrecision(digits)));

export const signed = (number, decimals) => (number < 0 ? "−" : "+") + Math.abs(number).toFixed(decimals);

export const choice = (name, value) =>
  Object.hasOwn(CHOICES, name) && Object.hasOwn(CHOICES[name], value) ? CHOICES[name][value] : capital(String(value));

export const unit = (field) => (field.unit === "points" ? "" : field.unit);

/** A field's value with its unit. */
export const measured = (field, value) =>
  typeof value === "number" ? `${short(value)} ${unit(field)}`.trim() : choice(field.name, value);

/** No forecast is certain, so a chance is never rounded to none or all. */
export function percent(chance) {
  const rounded = Math.round(100 * chance);
  return rounded < 1 ? "<1%" : rounded > 99 ? ">99%" : `${rounded}%`;
}

/** A chance as a number of people in a hundred. */
export const ofHundred = (chance) =>
  percent(chance).replace("%", "").replace("<", "fewer than ").replace(">", "more than ");

export const listed = (items, most) =>
  items.slice(0, most).join(", ") + (items.length > most ? ` and ${items.length - most} more` : "");
