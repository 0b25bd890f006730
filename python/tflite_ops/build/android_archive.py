"""An .aar: the Android libraries, and the Java class that hands the delegate to TensorFlow Lite."""

from __future__ import annotations

import io
import os
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from .sources import native_folder
from .targets import ANDROID_API, Target
from .toolchain import BuildError

_PACKAGE = "org.tfliteops"
_MANIFEST = f"""\
<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="{_PACKAGE}">
  <uses-sdk android:minSdkVersion="{ANDROID_API}" />
</manifest>
"""
# JNI finds a native method by name, so the app's shrinker must not rename it.
_SHRINKER_RULES = f"-keepclasseswithmembernames class {_PACKAGE}.* {{ native <methods>; }}\n"
# The interpreter finds this one by reflection, so the shrinker sees no use of it.
_FLEX_RULE = "-keep class org.tensorflow.lite.flex.FlexDelegate { public <init>(); }\n"


def compile_classes(*, as_flex: bool) -> bytes:
    """The archive's classes.jar. `as_flex` adds the class of select-tf-ops."""
    java_home = os.environ.get("JAVA_HOME")
    javac = shutil.which("javac", path=str(Path(java_home, "bin")) if java_home else None)
    if javac is None:
        raise BuildError(
            "an .aar needs javac: install a JDK, or set JAVA_HOME to the one in Android Studio"
        )
    sources = sorted((native_folder() / "platforms/android").glob("*.java"))
    with tempfile.TemporaryDirectory(prefix="tflite-ops-") as folder:
        command = [javac, "--release", "8", "-d", folder, *map(str, sources)]
        finished = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if finished.returncode != 0:
            raise BuildError(f"{javac} failed:\n{finished.stderr}")
        names = ["TfliteOpsDelegate", "FlexDelegate"] if as_flex else ["TfliteOpsDelegate"]
        classes = [path for name in names for path in Path(folder).rglob(f"{name}.class")]
        return _zipped({path.relative_to(folder).as_posix(): path.read_bytes() for path in classes})


def archive(classes: bytes, libraries: Mapping[Target, bytes], *, as_flex: bool) -> bytes:
    return _zipped(
        {
            "AndroidManifest.xml": _MANIFEST.encode(),
            "R.txt": b"",
            "classes.jar": classes,
            "proguard.txt": (_SHRINKER_RULES + (_FLEX_RULE if as_flex else "")).encode(),
            **{f"jni/{t.platform}/{t.library_name}": library for t, library in libraries.items()},
        }
    )


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """With no timestamps, so that the same content gives the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, content in files.items():
            zipped.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
