"""Writing a volume as a DICOM series, one axial slice a file."""

import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid


def write_series(
    folder, volume, affine, *, patient="P01", date="20200131", description="MPRAGE", number=2, study="", **tags
):
    """`volume` is in RAS+ order, with a diagonal `affine`. `tags` are further attributes, and None removes one."""
    folder.mkdir(parents=True, exist_ok=True)
    study, series = (generate_uid(entropy_srcs=[patient, date, study, *more]) for more in ([], [str(number)]))
    ras_to_lps = np.diag([-1, -1, 1, 1]) @ affine
    for index in range(volume.shape[2]):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        image.update(
            {
                "SOPClassUID": MRImageStorage,
                "SOPInstanceUID": f"{series[:50].rstrip('.')}.{index + 1}",
                "StudyInstanceUID": study,
                "SeriesInstanceUID": series,
                "Modality": "MR",
                "ImageType": ["ORIGINAL", "PRIMARY", "M"],
                "MRAcquisitionType": "3D",
                "PatientID": patient,
                "PatientName": "Synthetic^Head",
                "StudyDate": date,
                "StudyTime": "093000",
                "AcquisitionDate": date,
                "AcquisitionTime": "093000",
                "SeriesDescription": description,
                "SeriesNumber": number,
                "InstanceNumber": index + 1,
                "ImageOrientationPatient": [-1, 0, 0, 0, -1, 0],
                "ImagePositionPatient": [round(float(mm), 4) for mm in (ras_to_lps @ [0, 0, index, 1])[:3]],
                "PixelSpacing": [float(affine[1, 1]), float(affine[0, 0])],
                "SliceThickness": float(affine[2, 2]),
            }
        )
        image.update(tags)
        for keyword in (keyword for keyword, value in tags.items() if value is None):
            del image[keyword]
        pixels = np.ascontiguousarray(volume[:, :, index].T.clip(0), np.uint16)
        image.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
        image.save_as(folder / f"{number}-{index:03}.dcm", enforce_file_format=True)
