"""Images written as scanners write DICOM."""

import numpy as np
from pydicom import Dataset, uid

PRIVATE = {"PatientName": "Secret^Sam", "PatientID": "MRN77123", "PatientBirthDate": "19470312"}


def _dataset(image, kind, modality, injected):
    header = Dataset()
    header.update(PRIVATE | {"ImageComments": "Secret", "SeriesDescription": "Secret brain"})
    header.SOPClassUID, header.SOPInstanceUID, header.Modality = kind, uid.generate_uid(), modality
    header.SeriesInstanceUID, header.StudyInstanceUID, header.SeriesNumber = "1.2.3.4", "1.2.3", 1
    header.Columns, header.Rows, header.NumberOfSlices = image.data.shape
    header.PixelSpacing = [round(float(mm), 4) for mm in image.spacing[1::-1]]
    header.SliceThickness = round(float(image.spacing[2]), 4)
    header.SamplesPerPixel, header.PhotometricInterpretation, header.PixelRepresentation = 1, "MONOCHROME2", 1
    header.BitsAllocated, header.BitsStored, header.HighBit = 16, 16, 15
    header.StudyDate = header.AcquisitionDate = "20240229"
    drug = Dataset()
    if injected:
        drug.RadiopharmaceuticalStartTime = injected
    header.RadiopharmaceuticalInformationSequence = [drug]
    return header


def _place(header, image, index):
    """Columns run to the left and rows to the back, so both of our first axes are reversed."""
    corner = image.affine @ [image.data.shape[0] - 1, image.data.shape[1] - 1, index, 1]
    header.ImagePositionPatient = [round(float(mm), 4) for mm in corner[:3] * (-1, -1, 1)]
    header.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]


def _save(header, path, values):
    header.PixelData = values[::-1, ::-1].round().astype("<i2").tobytes("F")
    header.ensure_file_meta()
    header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)
    return path


def write_pet(folder, frames, times=("103000",), injected="100000", seconds=1800, **tags):
    """Each slice has its own slope, and the files' names and numbers are shuffled."""
    n_slices = frames[0].data.shape[2]
    numbers = iter(np.random.default_rng(0).permutation(len(frames) * n_slices).tolist())
    for order, (image, time) in enumerate(zip(frames, times, strict=True)):
        for index in range(n_slices):
            header = _dataset(image, uid.PositronEmissionTomographyImageStorage, "PT", injected)
            _place(header, image, index)
            header.ImageType = ["ORIGINAL", "PRIMARY"]
            header.InstanceNumber, header.NumberOfTimeSlices = next(numbers), len(frames)
            header.AcquisitionTime, header.ActualFrameDuration = time, 1000 * seconds
            header.FrameReferenceTime = 1000 * seconds * (order + 0.5)
            header.RescaleIntercept = 0
            header.RescaleSlope = f"{np.abs(image.data[..., index]).max() / 30000 + 1e-6:.6g}"
            header.update(tags)
            _save(header, folder / f"IM{header.InstanceNumber}", image.data[..., index] / header.RescaleSlope)
    return folder


def write_nm(path, image, downwards, **tags):
    header, detector = _dataset(image, uid.NuclearMedicineImageStorage, "NM", None), Dataset()
    header.ImageType = ["DERIVED", "PRIMARY", "RECON TOMO", "EMISSION"]
    header.NumberOfFrames = image.data.shape[2]
    header.SpacingBetweenSlices = header.SliceThickness * (-1 if downwards else 1)
    _place(detector, image, downwards * (image.data.shape[2] - 1))
    header.DetectorInformationSequence = [detector]
    header.update(tags)
    return _save(header, path, image.data[:, :, ::-1] if downwards else image.data)
