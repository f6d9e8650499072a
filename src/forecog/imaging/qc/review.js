// Decisions wait in the browser until they are saved as review.csv. `group` comes from qc.js, once scans are gathered.
(() => {
  const { scans = [], decisions: recorded = {} } = window.group ?? {};
  const root = new URL(document.body.dataset.root || ".", location);
  const storeKey = `forecog review ${root}`;
  const byId = (id) => document.getElementById(id);
  const here = scans.findIndex((scan) => scan.name === byId("scan")?.dataset.name);
  const attempt = (action) => { try { return action(); } catch { return undefined; } };
  const summary = (entry) => (entry ? `${entry.decision}:${entry.reason}` : "");
  let pending = {};

  function load() {
    // Some browsers give each local file a storage of its own, so links carry the decisions too.
    const sources = [() => localStorage.getItem(storeKey), () => decodeURIComponent(location.hash.slice(1))];
    for (const source of sources) {
      for (const [name, entry] of Object.entries(attempt(() => JSON.parse(source())) ?? {})) {
        const stillOpen = entry.replaces === summary(recorded[name]);
        if (stillOpen && !(pending[name]?.time > entry.time)) pending[name] = entry;
      }
    }
    attempt(() => history.replaceState(null, "", location.pathname));
    update();
  }

  const decisionOn = (name) => pending[name] ?? recorded[name];
  const go = (page) => { location.href = `${new URL(page, root)}#${encodeURIComponent(JSON.stringify(pending))}`; };
  const step = (by) => go(scans[here + by]?.page ?? "qc.html");

  function decide(decision) {
    const { name } = scans[here];
    const reason = byId("reason").value.trim();
    pending[name] = { decision, reason, replaces: summary(recorded[name]), time: Date.now() };
    update();
  }

  function save() {
    const cell = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
    const decided = Object.entries({ ...recorded, ...pending }).sort();
    const rows = decided.map(([name, { decision, reason }]) => [name, decision, reason].map(cell).join(","));
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([["scan,decision,reason", ...rows, ""].join("\n")], { type: "text/csv" }));
    link.download = "review.csv";
    link.click();
  }

  function update() {
    attempt(() => localStorage.setItem(storeKey, JSON.stringify(pending)));
    for (const place of document.querySelectorAll("[data-decision]")) {
      const { decision = "", reason } = decisionOn(place.dataset.decision) ?? {};
      const words = { keep: "Kept", exclude: "Left out" }[decision];
      place.className = decision;
      place.textContent = words ? `${words} in review${reason ? `: ${reason}` : "."}` : "";
    }
    if (byId("progress")) updateGroup();
    if (here >= 0) {
      const current = decisionOn(scans[here].name);
      byId("reason").value = current?.reason ?? "";
      for (const id of ["keep", "exclude"]) byId(id).setAttribute("aria-pressed", current?.decision === id);
    }
  }

  function updateGroup() {
    const open = scans.filter((scan) => !decisionOn(scan.name));
    byId("progress").textContent = `${scans.length - open.length} of ${scans.length} reviewed`;
    byId("resume").disabled = !open.length;
    byId("resume").onclick = () => go(open[0].page);
    const unsaved = Object.values(pending).some((entry) => summary(entry) !== entry.replaces);
    byId("save").disabled = byId("unsaved").hidden = !unsaved;
    byId("save").onclick = save;
  }

  function joinReview() {
    byId("place").textContent = `${here + 1} of ${scans.length}`;
    for (const [kind, style] of [["warnings", "doubtful"], ["notes", ""]]) {
      for (const text of scans[here][kind]) {
        byId("findings").append(Object.assign(document.createElement("li"), { textContent: text, className: style }));
      }
    }
    if (scans[here].warnings.length) Object.assign(byId("verdict"), { textContent: "doubtful", className: "doubtful" });
    byId("previous").onclick = () => step(-1);
    byId("next").onclick = () => step(1);
    byId("keep").onclick = () => { decide("keep"); step(1); };
    byId("exclude").onclick = () => { decide("exclude"); byId("reason").focus(); };
    byId("reason").onchange = () => { const made = decisionOn(scans[here].name); if (made) decide(made.decision); };
    byId("reason").onkeydown = (event) => {
      if (event.key === "Escape") event.target.blur();
      if (event.key === "Enter" && decisionOn(scans[here].name)) { event.target.onchange(); step(1); }
    };
  }

  function enlarge(slice) {
    const dialog = document.querySelector("dialog");
    if (dialog.contains(slice)) return dialog.close();
    dialog.replaceChildren(slice.parentElement.cloneNode(true));
    dialog.showModal();
  }

  document.addEventListener("click", (event) => {
    const [slice, link] = [event.target.closest(".slice"), event.target.closest("a[data-page]")];
    if (slice) enlarge(slice);
    else if (event.target.matches("dialog")) event.target.close();
    else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) { event.preventDefault(); go(link.href); }
  });
  document.addEventListener("keydown", (event) => {
    const id = { arrowleft: "previous", arrowright: "next", k: "keep", x: "exclude", o: "outlines" }[event.key.toLowerCase()];
    if (!byId(id) || event.target.id === "reason" || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    byId(id).click();
  });
  window.addEventListener("pageshow", load);
  if (here >= 0) joinReview();
  if (here >= 0 || (byId("progress") && scans.length)) document.querySelector(".bar").hidden = false;
})();
