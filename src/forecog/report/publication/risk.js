// The formula's evaluator. It mirrors forecog.model.formula, and the tests compare the two on random people.

const OPERATIONS = {
  "+": (a, b) => a + b, "-": (a, b) => a - b, "*": (a, b) => a * b, "/": (a, b) => a / b, "^": Math.pow,
  "<": (a, b) => +(a < b), "<=": (a, b) => +(a <= b), "==": (a, b) => +(a === b),
  log: Math.log, log2: Math.log2, log10: Math.log10, sqrt: Math.sqrt, min: Math.min, max: Math.max,
};
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const clip = (number, low, high) => Math.min(Math.max(number, low), high);

function evaluate(tree, given, person) {
  if (!Array.isArray(tree)) return tree;
  const [operation, ...operands] = tree;
  if (operation === "input") return given.get(operands[0]);
  if (operation === "is") return +(given.get(operands[0]) === operands[1]);
  if (operation === "missing") return +!person.has(operands[0]);
  const values = operands.map((operand) => evaluate(operand, given, person));
  return Number.isNaN(sum(values)) ? NaN : OPERATIONS[operation](...values);
}

// Each term less its mean, for a person given as a Map from inputs to values. NaN where a term has no value.
function centredTerms({ terms, defaults, imputation }, person) {
  const given = new Map([...defaults, ...person]);
  const gaps = terms.flatMap((term, j) => (term.inputs.every((name) => given.has(name)) ? [] : [j]));
  if (gaps.length && !imputation) return terms.map(() => NaN);
  const centred = terms.map((term, j) => (gaps.includes(j) ? 0 : evaluate(term.tree, given, person) - term.mean));
  if (!centred.every(Number.isFinite)) return terms.map(() => NaN);
  for (let round = 0; round < (imputation?.rounds ?? 0); round++) {
    for (const j of gaps) {
      const expected = imputation.intercepts[j] + sum(centred.map((value, i) => value * imputation.weights[j][i]));
      centred[j] = clip(expected, imputation.lows[j], imputation.highs[j]) - terms[j].mean;
    }
  }
  return terms.map(({ tree, mean }, j) => (tree[0] === "is" ? clip(centred[j], -mean, 1 - mean) : centred[j]));
}

const CUMULATIVE_HAZARDS = {
  survival: (cause, total) => cause.baseline.map((hazard) => hazard * Math.exp(clip(total, -50, 50))),
  logistic: ({ recalibration: [level, slope] }, total) => [
    Math.exp(level) * Math.log1p(Math.exp(clip(total, -50, 50))) ** slope,
  ],
  points: (cause, total) => {
    const points = +total.toFixed(9);
    const band = cause.bands.find(({ low, high }) => (low ?? -Infinity) <= points && points <= (high ?? Infinity));
    return [cause.bands[0].risk].flat().map((_, k) => (band ? -Math.log1p(-[band.risk].flat()[k]) : NaN));
  },
};

// The chance of each cause by the horizon, with the parameters moved a step along one direction of their error.
function incidence(formula, centred, horizon, direction = [], step = 0) {
  const { years, causes } = formula;
  const rates = causes.map((cause, c) => {
    const shift = (position) => step * (direction[c * (years.length + centred.length) + position] ?? 0);
    const total = cause.intercept + sum(centred.map((x, j) => x * cause.coefficients[j]));
    const personal = sum(centred.map((x, j) => x * shift(years.length + j)));
    return CUMULATIVE_HAZARDS[formula.kind](cause, total).map((hazard, k, hazards) => {
      const rate = (hazard - (hazards[k - 1] ?? 0)) / (years[k] - (years[k - 1] ?? 0));
      return clip(rate, ...formula.hazardLimits) * Math.exp(shift(k) + personal);
    });
  });
  const risks = causes.map(() => 0);
  let free = 1;
  years.forEach((end, k) => {
    const rate = sum(rates.map((each) => each[k]));
    const leaving = -free * Math.expm1(-rate * Math.max(0, Math.min(horizon, end) - (years[k - 1] ?? 0)));
    rates.forEach((each, c) => (risks[c] += (leaving * each[k]) / rate));
    free -= leaving;
  });
  return risks;
}

// For each cause, the risk and its 90% interval, by the delta method on the scale log(-log(1 - risk)).
function forecast(formula, person, horizon) {
  const STEP = 1e-4;
  const centred = centredTerms(formula, person);
  const moved = formula.directions.map((direction) => incidence(formula, centred, horizon, direction, STEP));
  return incidence(formula, centred, horizon).map((risk, c) => {
    const free = 1 - clip(risk, 1e-12, 1 - 1e-6);
    const error = Math.hypot(...moved.map((risks) => (risks[c] - risk) / STEP)) / (free * -Math.log(free));
    const [low, high] = [-1, 1].map((side) => 1 - Math.max(1 - risk, 0) ** Math.exp(side * formula.z * error));
    return moved.length ? { risk, low, high } : { risk };
  });
}
