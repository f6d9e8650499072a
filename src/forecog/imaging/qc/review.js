// The review of scans. Decisions wait in the browser until they are saved as a file beside features.csv.
// `window.group` comes from qc.js, and holds the scans in order and the decisions that forecog has already read.
(() => {
  const { scans = [], decisions: recorded = {} } = window.group ?? {};
  const root = new URL(document.body.dataset.root || ".", location);
  const storeKey = `forecog review ${root}`;
  const byId = (id) => document.getElementById(id);
  const attempt = (action) => { try { return action(); } catch { return undefined; } };

  const position = scans.findIndex((scan) => scan.name === byId("scan")?.dataset.name);
  const current = scans[position];
  const reasonBox = byId("reason");
  const dialog = document.querySelector("dialog");
  const sharedStore = byId("store");

  // Decisions, as {decision, reason, time}, that forecog has not read yet. For each scan the latest counts.
  const pending = Object.create(null);
  const decisionOn = (name) => pending[name] ?? recorded[name];
  const isExcluded = (name) => decisionOn(name)?.decision === "exclude";

  function merge(json) {
    for (const [name, entry] of Object.entries(attempt(() => JSON.parse(json)) ?? {})) {
      if (entry?.time > (decisionOn(name)?.time ?? 0)) pending[name] = entry;
    }
  }

  function store() {
    const stored = attempt(() => localStorage.getItem(storeKey));
    merge(stored); // Another tab may have decided something meanwhile.
    const json = JSON.stringify(pending);
    // Another page's last decision may still be on its way here, so a page with nothing new must not write.
    if (json !== (stored ?? "{}")) attempt(() => localStorage.setItem(storeKey, json));
    sharedStore.contentWindow.postMessage(json, "*");
  }

  function decide(decision) {
    const reason = decision === "exclude" ? reasonBox.value.trim() : "";
    // A decision must come after the one that it replaces, even if that was made by a faster clock.
    const time = Math.max(Date.now(), Math.floor(decisionOn(current.name)?.time ?? 0) + 1);
    pending[current.name] = { decision, reason, time };
    store();
    show();
  }

  // Links carry the decisions too, for a browser that lets local files store nothing.
  const go = (page) => { location.href = `${new URL(page, root)}#${encodeURIComponent(JSON.stringify(pending))}`; };
  const step = (by) => go(scans[position + by]?.page ?? "qc.html");

  function save() {
    store();
    const cell = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
    const rows = Object.keys({ ...recorded, ...pending }).sort().map((name) => {
      const { decision, reason, time } = decisionOn(name);
      return [name, decision, reason, time ? new Date(time).toISOString() : ""].map(cell).join(",");
    });
    const file = new Blob([["scan,decision,reason,time", ...rows, ""].join("\n")], { type: "text/csv" });
    // A page cannot read the files beside it, so each save has its own name and replaces nobody's decisions.
    const now = new Date().toISOString().slice(0, 19).replaceAll(":", "").replace("T", "-");
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file) });
    link.download = `review-${now}.csv`;
    link.click();
  }

  function show() {
    const verdicts = new Map(scans.map(({ name, doubtful }) => {
      return [name, isExcluded(name) ? "excluded" : doubtful ? "doubtful" : "ok"];
    }));
    for (const place of document.querySelectorAll("[data-verdict]")) {
      place.textContent = place.className = verdicts.get(place.dataset.verdict) ?? place.className;
    }
    for (const place of document.querySelectorAll("[data-count]")) {
      const count = [...verdicts.values()].filter((verdict) => verdict === place.dataset.count).length;
      place.textContent = `${count} ${place.dataset.count}`;
    }
    for (const place of document.querySelectorAll("[data-decision]")) {
      const { decision = "", reason } = decisionOn(place.dataset.decision) ?? {};
      const words = { keep: "Kept", exclude: "Left out" }[decision];
      place.className = decision;
      place.textContent = words ? `${words} in review${reason ? `: ${reason}` : "."}` : "";
    }
    if (byId("progress")) showProgress();
    if (current) showButtons();
  }

  function showProgress() {
    const undecided = scans.filter((scan) => !decisionOn(scan.name));
    byId("progress").textContent = `${scans.length - undecided.length} of ${scans.length} reviewed`;
    byId("resume").disabled = !undecided.length;
    byId("resume").onclick = () => go(undecided[0].page);
    byId("save").disabled = undecided.length === scans.length;
    byId("save").onclick = save;
    byId("unsaved").hidden = !Object.keys(pending).length;
  }

  function showButtons() {
    if (isExcluded(current.name) && document.activeElement !== reasonBox) {
      reasonBox.value = decisionOn(current.name).reason;
    }
    for (const id of ["keep", "exclude"]) {
      byId(id).setAttribute("aria-pressed", decisionOn(current.name)?.decision === id);
    }
    byId("undecided").hidden = !reasonBox.value || isExcluded(current.name);
  }

  function typeReason() {
    dialog.close(); // Behind an open dialog the box cannot take the focus, and letters would act as shortcuts.
    reasonBox.focus();
  }

  function setUpScanPage() {
    byId("place").textContent = `${position + 1} of ${scans.length}`;
    for (const [kind, className] of [["warnings", "doubtful"], ["notes", ""]]) {
      for (const textContent of current[kind]) {
        byId("findings").append(Object.assign(document.createElement("li"), { textContent, className }));
      }
    }
    byId("previous").onclick = () => step(-1);
    byId("next").onclick = () => step(1);
    byId("keep").onclick = () => { reasonBox.value = ""; decide("keep"); step(1); };
    byId("exclude").onclick = () => { decide("exclude"); typeReason(); };
    reasonBox.oninput = () => (isExcluded(current.name) ? decide("exclude") : showButtons());
    reasonBox.onkeydown = ({ key, isComposing }) => {
      if (isComposing) return;
      if (key === "Enter" && isExcluded(current.name)) step(1);
      else if (key === "Enter" || key === "Escape") reasonBox.blur();
    };
  }

  function enlarge(slice) {
    if (dialog.contains(slice)) return dialog.close();
    dialog.replaceChildren(slice.parentElement.cloneNode(true));
    dialog.showModal();
  }

  document.addEventListener("click", (event) => {
    const [slice, link] = [event.target.closest(".slice"), event.target.closest("a[data-page]")];
    if (slice) enlarge(slice);
    else if (event.target === dialog) dialog.close();
    else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) { event.preventDefault(); go(link.href); }
  });

  const SHORTCUTS = { arrowleft: "previous", arrowright: "next", k: "keep", x: "exclude", o: "outlines" };
  document.addEventListener("keydown", (event) => {
    if (!byId("scan") || event.target === reasonBox || event.ctrlKey || event.metaKey || event.altKey) return;
    const id = SHORTCUTS[event.key.toLowerCase()];
    if (id) {
      event.preventDefault();
      if (!event.repeat) byId(id).click();
    } else if (current && /^\p{L}$/u.test(event.key)) {
      typeReason(); // Any other letter starts a reason, so that a "k" within it keeps nothing.
    }
  });

  window.addEventListener("message", ({ source, data }) => {
    if (source === sharedStore.contentWindow) { merge(data); show(); }
  });
  window.addEventListener("storage", ({ key, newValue }) => {
    if (key === storeKey) { merge(newValue); show(); }
  });
  window.addEventListener("focus", () => { store(); show(); });
  window.addEventListener("pageshow", () => {
    merge(attempt(() => decodeURIComponent(location.hash.slice(1))));
    attempt(() => history.replaceState(null, "", location.pathname));
    store();
    show();
  });

  if (current) setUpScanPage();
  if (current || (byId("progress") && scans.length)) document.querySelector(".bar").hidden = false;
})();
