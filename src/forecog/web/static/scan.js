// A visit's raw scan. It belongs to that visit from the moment that it is chosen, whatever is on show when it is measured.

import { postFiles } from "./api.js";
import { byId, onFiles } from "./dom.js";

/** Let the buttons add a scan to the visit that `form` shows, and remove it. */
export function onScanChosen(form) {
  onFiles("load-scan", "scan-file", async (files) => {
    const { person, visit } = form;
    const scan = { file: files[0].name };
    person.scans.set(visit, scan);
    person.edited = true;
    form.changed();
    const answer = await postFiles("scan", files, person.model.limits);
    Object.assign(scan, { features: answer.scan, error: answer.error });
    form.changed();
  });
  byId("remove-scan").addEventListener("click", () => {
    form.person.scans.delete(form.visit);
    form.changed();
    byId("load-scan").focus();
  });
}

export function drawScan(person, visit) {
  const scan = person.scans.get(visit);
  const status = byId("scan-status");
  byId("scan").hidden = !person.model.takes_scan;
  byId("remove-scan").hidden = !scan || Boolean(scan.error);
  status.classList.toggle("problem", Boolean(scan?.error));
  // A screen reader would say it again at each keystroke.
  if (status.textContent !== progress(scan)) status.textContent = progress(scan);
}

/** The fields that a scan will fill are locked at once, so that it cannot land on one that is being typed in. */
export function scanned(scan, { name, source = "" }) {
  if (!scan || scan.error || !source.startsWith("forecog:")) return {};
  return { locked: true, value: scan.features?.[`${name}_ml`] ?? scan.features?.[name] };
}

function progress(scan) {
  if (!scan) return "One NIfTI or MGZ image, or all the DICOM files of one series.";
  if (scan.features) return `${scan.file} is measured. Its values take the place of this visit's others for MRI.`;
  return scan.error ?? "Measuring the scan. This takes some seconds, and up to a minute the first time…";
}
