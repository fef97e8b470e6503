"""Bundles the modules that the standard library imports only when it first needs them."""

import codecs
import importlib

for _module in (
    *("_strptime", "_suggestions", "annotationlib", "ast", "linecache", "tokenize"),
    *("unicodedata", "warnings"),
):
    importlib.import_module(_module)

for _codec in (
    *("ascii", "cp1252", "idna", "latin-1", "raw-unicode-escape", "unicode-escape", "utf-8-sig"),
    *("utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le"),
):
    codecs.lookup(_codec)
