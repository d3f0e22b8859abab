"""Computes the results that ship with the examples: python -m scripts.build_examples"""

from explorer.teaching import examples, shipped

if __name__ == "__main__":
    shipped.FOLDER.mkdir(exist_ok=True)
    for old in shipped.FOLDER.glob("*.json.gz"):
        old.unlink()
    for name in examples.SHIPPED:
        print(shipped.write(name))
