# shellcheck shell=bash
# Sourced, after tools.sh, by scripts that use the Python package. It builds a wheel, and puts its files on PYTHONPATH.
need_python
once python/maturin "$PYTHON" -m pip install -q maturin
PACKAGE=$TARGET/python/package
rm -rf "$PACKAGE" "$TARGET/python/wheels"
"$PYTHON" -m maturin build -q --release --manifest-path python/Cargo.toml --target-dir "$TARGET/python" \
    --interpreter "$PYTHON" --compatibility linux
"$PYTHON" -m pip install -q --root-user-action ignore --no-deps --target "$PACKAGE" "$TARGET"/python/wheels/*.whl
export PYTHONPATH=$PACKAGE${PYTHONPATH:+:$PYTHONPATH}
