"""The image formats that are read, and those that are only recognised."""

# `.voi` is MRIcron's name for `.nii.gz`.
READABLE = (".nii", ".nii.gz", ".mgz", ".mgh", ".voi")
# Other formats by ending, each with a way to NIfTI.
OTHER_FORMATS = {
    (".nrrd", ".nhdr"): ("NRRD", "3D Slicer's export to a label map, or `c3d`"),
    (".mha", ".mhd"): ("MetaImage", "`c3d`"),
    (".gipl", ".gipl.gz", ".vtk"): ("an ITK format", "`c3d`"),
    (".mnc", ".mnc.gz", ".mnc2"): ("MINC", "`mnc2nii`"),
    (".img", ".img.gz", ".hdr", ".hdr.gz"): ("half of an Analyze or NIfTI pair", "`fslchfiletype`"),
    (".dcm", ".ima"): ("DICOM", "`dcm2niix`"),
    (".par", ".rec"): ("PAR/REC", "`dcm2niix`"),
    (".head", ".brik", ".brik.gz"): ("AFNI's format", "`3dAFNItoNIFTI`"),
    (".mif", ".mif.gz", ".mih"): ("MRtrix's format", "`mrconvert`"),
    (".roi",): ("a list of outlines, as Jim saves them", "Jim's Masker"),
    (".nii.bz2", ".nii.zst", ".nii.xz", ".zip"): ("packed otherwise than by gzip", "its unpacker"),
}
