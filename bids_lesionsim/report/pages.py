"""Writes pages that need nothing beside them. Templates escape every value that they print."""

import base64
import io
from pathlib import Path

import jinja2

from bids_lesionsim import store
from bids_lesionsim.report import wording
from bids_lesionsim.report.slices import LESION_COLOUR, Picture


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _embed(picture: Picture) -> str:
    """Scans as JPEG, for its size; outlines as PNG, for their transparent ground."""
    encoding = "png" if picture.has_transparency_data else "jpeg"
    content = io.BytesIO()
    picture.save(content, encoding, quality=85, subsampling=0)
    return data_uri(content.getvalue(), f"image/{encoding}")


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    extensions=["jinja2.ext.do"],
    undefined=jinja2.StrictUndefined,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    embed=_embed, count_of=wording.count_of, span=wording.span, load=wording.load
)


def write_page(path: Path, template: str, **content: object) -> Path:
    page = _TEMPLATES.get_template(template).render(lesion_colour=LESION_COLOUR, **content)
    store.write_text(path, page)
    return path
