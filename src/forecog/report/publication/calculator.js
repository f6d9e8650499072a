// The form. Every text is set as text, and nothing is stored or sent.

const formula = JSON.parse(document.getElementById("formula").textContent);
const form = document.querySelector("form");
const say = (id, text) => (document.getElementById(id).textContent = text);

// A field's value (null if it is empty), and what is wrong or unusual about it.
function readField(input, text) {
  if (text === "") return { value: null };
  if (input.options) return { value: input.options[text] };
  // "1,250" could be a thousand times 1.25, so a comma is a decimal mark only where it cannot be a thousands mark.
  const isNumber = /^[-+]?(\d+\.?\d*|\.\d+|\d+,(\d{1,2}|\d{4,})|0,\d+)$/.test(text);
  const value = Number(text.replace(",", "."));
  if (!isNumber) return { problem: "Enter a number, written like 1250.5, or leave this empty." };
  if (value < (input.low ?? -Infinity) || value > (input.high ?? Infinity)) {
    return { problem: `That is not possible. It must be ${input.allowed}.` };
  }
  const [low, high] = input.usual ?? [-Infinity, Infinity];
  if (low <= value && value <= high) return { value };
  return { value, unusual: `The training data ran from about ${+low.toPrecision(3)} to ${+high.toPrecision(3)}.` };
}

function percent(risk) {
  if (risk < 0.001) return "<0.1%";
  return risk > 0.999 ? ">99.9%" : `${(100 * risk).toFixed(1)}%`;
}

function update() {
  const person = new Map();
  const [faulty, empty, unusual] = [[], [], []];
  const defaults = new Map(formula.defaults);
  formula.inputs.forEach((input, position) => {
    const field = document.getElementById(`input-${position}`);
    const reading = readField(input, field.value.trim());
    field.setAttribute("aria-invalid", Boolean(reading.problem));
    field.classList.toggle("unusual", Boolean(reading.unusual));
    say(`message-${position}`, reading.problem ?? reading.unusual ?? "");
    if (reading.problem) faulty.push(input.label);
    else if (reading.value !== null) person.set(input.name, reading.value);
    else if (!defaults.has(input.name)) empty.push(input.label);
    if (reading.unusual) unusual.push(input.label);
  });

  const forecasts = formula.horizons.map((horizon) => forecast(formula, person, horizon));
  let obstacle = "";
  if (faulty.length) obstacle = `Correct ${faulty.join(", ")} to see the risks.`;
  else if (![...person.keys()].some((name) => name !== formula.derived)) obstacle = "Enter the person's values to see the risks.";
  else if (empty.length && !formula.imputation) obstacle = `The formula also needs ${empty.join(", ")}.`;
  else if (Number.isNaN(forecasts[0][0].risk)) obstacle = "The formula gives no risk for these values.";

  say("status", obstacle);
  say("estimated", obstacle || !empty.length ? "" : `Not given, and so estimated from the other values: ${empty.join(", ")}.`);
  say("outside", obstacle || !unusual.length ? "" : `Outside the training data, so these risks are less sure than they look: ${unusual.join(", ")}.`);
  forecasts.forEach((causes, row) => {
    causes.forEach(({ risk, low, high }, column) => {
      say(`risk-${row}-${column}`, obstacle ? "–" : percent(risk));
      say(`interval-${row}-${column}`, obstacle || low === undefined ? "" : `${percent(low)} to ${percent(high)}`);
    });
  });
}

form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => setTimeout(update));
addEventListener("pageshow", update);
update();
