from pathlib import Path

from . import files

for name, text in files().items():
    (Path(__file__).parents[1] / name).write_text(text, encoding="utf-8")
