"""The documentation site. Build it with: sphinx-build -W docs build/site"""

import importlib
import re
import shutil
from pathlib import Path
from types import ModuleType

import unshift

project = "unshift"
release = unshift.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]
myst_heading_anchors = 3
# Docstrings put code between single backticks, as Markdown does.
default_role = "literal"
# Curly quotes and dashes would spoil values such as "auto" and --shift.
smartquotes = False

autodoc_typehints = "none"
numpydoc_show_class_members = False
add_module_names = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "within_subsection_order": "FileNameSortKey",
    # The library can change under an example that has not.
    "run_stale_examples": True,
    "abort_on_example_error": True,
    "remove_config_comments": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": float("inf"),
}

html_theme = "pydata_sphinx_theme"
html_title = project
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = False
html_show_sourcelink = False
html_sidebars = {page: [] for page in ("index", "getting-started", "development")}
html_theme_options = {"header_links_before_dropdown": 7, "navbar_align": "left"}

# The API reference lists each module's `__all__`, so a new public name appears by itself.
API_MODULES = {
    "unshift": "Estimators and main functions",
    "unshift.diagnostics": "Diagnostics and tuning",
    "unshift.report": "The report and its plots",
    "unshift.io": "Files",
    "unshift.io.images": "Image folders",
    "unshift.encoding": "Encoding frames and text",
    "unshift.datasets": "Data sets",
    "unshift.benchmark": "Benchmarks",
    "unshift.deep.losses": "Losses for networks",
}
WITHOUT_ALL = {"unshift.io.images": ["embed_images", "ImageFeatures"]}
# These come from scikit-learn, and would bury each estimator's own methods.
autosummary_context = {
    "hidden": re.compile(r"_|get_metadata_routing|[gs]et_params|set_output|set_\w+_request").match
}


def api_section(module_name, title):
    module = importlib.import_module(module_name)
    values = {name: getattr(module, name) for name in WITHOUT_ALL.get(module_name) or module.__all__}
    # A name that the top level has too is described there.
    names = [
        name
        for name, value in values.items()
        if not isinstance(value, ModuleType)
        and (module is unshift or value is not getattr(unshift, name, None))
    ]
    names.sort(key=lambda name: (not name.startswith("Auto"), name[0].islower(), name.lower()))
    lines = [title, "-" * len(title), "", f".. currentmodule:: {module_name}", ""]
    lines += [f"Import these from ``{module_name}``.", "", ".. autosummary::", "   :toctree:"]
    lines += [f"   :caption: {title}", "   :signatures: none", ""]
    lines += [*(f"   {name}" for name in names if callable(values[name])), ""]
    if constants := [f"``{name}``" for name in names if not callable(values[name])]:
        lines += [f"Constants: {', '.join(constants)}.", ""]
    return "\n".join(lines)


def write_api_index(app, config):
    folder = Path(app.srcdir) / "api"
    shutil.rmtree(folder, ignore_errors=True)  # or the page of a removed name would remain
    folder.mkdir()
    sections = [api_section(name, title) for name, title in API_MODULES.items()]
    (folder / "index.rst").write_text("\n".join(["API reference\n=============\n", *sections]), "utf-8")


def link_to_gallery(app, page, source):
    """Markdown links to an example's script, which works in the repository. The site has a page for it."""
    source[0] = re.sub(r"\]\((?:\.\./)+examples/(\w+)\.py\)", r"](/gallery/\1.rst)", source[0])


def setup(app):
    app.connect("config-inited", write_api_index)
    app.connect("source-read", link_to_gallery)
