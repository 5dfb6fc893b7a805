"""The process that runs fastembed: its 200 MB and its threads stay out of the server.

Each line of input is a JSON list of texts, and each line of output their vectors.
"""

import json
import os
import sys
from importlib import import_module


def main(name: str, folder: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print
    embedding = import_module("fastembed").TextEmbedding
    if name.lower() not in (each["model"].lower() for each in embedding.list_supported_models()):
        about = import_module("fastembed.common.model_description")
        embedding.add_custom_model(name, about.PoolingType.MEAN, True, about.ModelSource(name), 0)
    model = embedding(name, cache_dir=folder)
    for line in sys.stdin:
        # One at a time: a batch is padded to its longest text, which costs more than it saves.
        vectors = [each.tolist() for each in model.embed(json.loads(line), batch_size=1)]
        print(json.dumps(vectors), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
