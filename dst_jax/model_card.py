"""The README.md that the Hugging Face Hub shows for a saved model."""

import json
from pathlib import Path

from dst_jax.files import replace_file
from dst_jax.models.contract import Model

_OURS = "<!-- dst-jax rewrites this card at each save. Delete this line to keep your edits. -->"
_CARD = """\
---
library_name: dst-jax
tags:
- dialogue-state-tracking
- jax
- {architecture}
---
{ours}

# A dialogue state tracker

It reads a conversation and says what the user wants after each turn. It was made with dst-jax, has the `{architecture}`
architecture and {parameters:,} parameters, and loads without running any code from this folder.

```python
from dst_jax import Tracker

conversation = Tracker.load("OWNER/NAME").start()  # Its name on the Hub, or this folder.
conversation.update(system="What the system said", user="The user's reply")
```

`dst-jax chat --model=OWNER/NAME` does the same in a terminal, and `dst-jax serve --model=OWNER/NAME` over HTTP.

## Slots

{slots}

## Limits

It fills only these slots, and suits dialogues like those that it was trained on.
Its files hold words and labels from the training data, so share it only as you would share that data.

## Credit

A model that started from dst-jax's shipped tracker, as `--config=htsi` does, derives from
`sentence-transformers/all-MiniLM-L6-v2` (Apache-2.0) and from the MultiWOZ corpus (MIT). Any other pretrained weights
in it keep their own licence.
"""


def write_card(folder: Path, model: Model) -> None:
    """Leaves alone a README.md that is the user's own."""
    path = folder / "README.md"
    if path.exists() and _OURS.encode() not in path.read_bytes():
        return
    card = _CARD.format(
        ours=_OURS,
        architecture=model.architecture,
        parameters=sum(param.size for param in model.param_shapes.values()),
        # Indented and quoted, so that no name can act as markup.
        slots="\n".join(f"    {json.dumps(slot, ensure_ascii=False)}" for slot in model.schema.slots),
    )
    replace_file(path, card.encode())
