"""Write a sample of today's MRI output: `python -m tests.stored.make_mri_sample v3`.

It holds one synthetic person's three scans, the last on another scanner, and a review. Images and pages are left out,
since opening a folder does not read them.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from forecog.imaging import Method, process_scans
from forecog.imaging.simulation import simulate_head

VISITS = {"M000": (0.30, 1.5), "M012": (0.34, 1.5), "M024": (0.38, 3)}
"""Each session's atrophy and field strength."""
REVIEW = "scan,decision,reason,time\nsub-S001_ses-M000,keep,,2024-05-06T07:08:09.000Z\n"
KEPT = ("dataset_description.json", "features.csv", "review*.csv", "**/*_record.json", "**/*_change.json")


def main(sample):
    with tempfile.TemporaryDirectory() as scratch:
        scans, out = Path(scratch, "scans"), Path(scratch, "mri")
        scans.mkdir()
        rows = ["participant,session,date,path"]
        for year, (session, (atrophy, tesla)) in enumerate(VISITS.items(), 2020):
            head = simulate_head(atrophy=atrophy, field_strength=tesla, voxel_mm=2.4)
            head.image.to_filename(scans / f"{session}.nii.gz")
            (scans / f"{session}.json").write_text(json.dumps({"MagneticFieldStrength": tesla}))
            rows.append(f"S_001,{session},{year}-02-03,{session}.nii.gz")
        (scans / "scans.csv").write_text("\n".join(rows))
        process_scans(scans / "scans.csv", out, method=Method(voxel_size=4))
        (out / "review-2024-05-06-070809.csv").write_text(REVIEW)

        shutil.rmtree(sample, ignore_errors=True)
        for path in (path for pattern in KEPT for path in out.glob(pattern)):
            copy = sample / path.relative_to(out)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes().replace(scratch.encode(), b""))


if __name__ == "__main__":
    main(Path(__file__).parent / sys.argv[1] / "mri")
