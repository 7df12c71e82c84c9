"""Settings for Sphinx."""

project = "skeda"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
autodoc_default_options = {
    "members": True,
    # scikit-learn generates these, with links into its own manual.
    "exclude-members": "set_fit_request, set_partial_fit_request, set_predict_request, "
    "set_score_request",
}
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
default_role = "literal"
