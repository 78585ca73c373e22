"""The public corpora that can be loaded by name."""

from dataclasses import dataclass

from dst_jax.corpora.downloads import Download
from dst_jax.dialogue import Dialogue
from dst_jax.errors import InputError, unknown_name


@dataclass(frozen=True, slots=True)
class Corpus:
    description: str
    homepage: str
    license: str
    downloads: tuple[Download, ...]


_GITHUB = "https://raw.githubusercontent.com"
_STAR = f"{_GITHUB}/smartyfh/DST-STAR/0ce04f5b77a8c853c5de625a1efb755f1854c1e4/data"
_WOZ = f"{_GITHUB}/nmrksic/neural-belief-tracker/63b5933d867fd9dacc2bfadcc5f6be3a3ef8ee77/data/woz"

CORPORA = {
    "multiwoz21_star": Corpus(
        description="MultiWOZ 2.1 as DST-STAR prepared it: five domains, 30 slots, lower-cased text.",
        homepage="https://github.com/smartyfh/DST-STAR",
        license="MIT",
        downloads=(Download(f"{_STAR}/mwz2.1.zip", "b8a43dd9efb23df14ccb9da90b063e077000f40f"),),
    ),
    "woz2": Corpus(
        description="WOZ 2.0 in English: restaurant search with three slots.",
        homepage="https://github.com/nmrksic/neural-belief-tracker",
        license="Apache-2.0",
        downloads=(
            Download(f"{_WOZ}/woz_train_en.json", "f43a9903980c9750a3c5dc802eaedec8e947b5de"),
            Download(f"{_WOZ}/woz_validate_en.json", "f8b26211ca1ac599ccf4738e588bbf37a678487c"),
            Download(f"{_WOZ}/woz_test_en.json", "47959e6fdc088bc7551da1fdb78b119b8a9110bd"),
        ),
    ),
}


def load_corpus(name: str) -> dict[str, list[Dialogue]]:
    """A public corpus by split. The first call downloads it into TFDS's data folder."""
    if name not in CORPORA:
        raise unknown_name("corpus", name, CORPORA)
    from dst_jax.corpora import builders  # TFDS and Grain take seconds to import

    try:
        return builders.load(name)
    except (InputError, OSError) as error:
        cause = str(error).removesuffix(".")
        raise InputError(f"cannot load {name}: {cause}. If you have a copy, name it with --data=PATH.") from None
