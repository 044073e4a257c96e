"""Published files in the field's formats: best fits, the model against CCL, and round trips.

    SIXPT_DATA=FOLDER python benchmarks/data_files.py [fits] [ccl] [round-trips]

FOLDER/formats holds the files. Each is analysed with the config that `sixpt init` prints.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import sixpt
from sixpt.runtime.cache import data_folder

sys.path.append(str(Path(__file__).parents[1] / "tests"))

LIMBER = {"baryons": None, "projection": {"non_limber": "none"}, "covariance": {}}
COMPARED = ("firecrown_sacc_data.hdf5", "firecrown_bug_398.sacc.gz")


def fits(config):
    start = time.process_time()
    analysis = sixpt.load(config)
    fit = analysis.best_fit()
    yield (
        f"{len(analysis.rows)} rows, {len(analysis.sampled)} parameters: chi2 = {fit.chi2:.1f}, "
        f"S8 = {fit.derived['S8']:.3f}, Omega_m = {fit.params['Omega_m']:.3f} "
        f"({time.process_time() - start:.0f} CPU s)"
    )


def ccl(config):
    import ccl_sacc

    if config.stem in COMPARED:
        analysis = sixpt.load(config, LIMBER)
        model, delta_chi2 = analysis.predict(), analysis.uncertainty.delta_chi2
        yield (
            f"delta chi2 from CCL = {delta_chi2(model - ccl_sacc.model_of(analysis)):.3f}, "
            f"at S/N = {delta_chi2(model) ** 0.5:.0f}"
        )


def round_trips(config):
    def chi2(analysis):
        return analysis.uncertainty.delta_chi2(analysis.data - analysis.predict())

    original = sixpt.load(config, LIMBER)
    harmonic = any(row.is_harmonic for row in original.rows)
    for name in ["a.fits", "a.hdf5", *["a.dataset"] * (not harmonic)]:
        path = sixpt.convert(original, config.with_name(name), overwrite=True)[-1]
        again = sixpt.load(config, LIMBER | {"data": {"file": str(path)}, "cuts": None})
        yield f"{path.suffix}: relative change of chi2 {chi2(again) / chi2(original) - 1:.0e}"


if __name__ == "__main__":
    checks = {"fits": fits, "ccl": ccl, "round-trips": round_trips}
    with TemporaryDirectory() as folder:
        for file in sorted((data_folder() / "formats").iterdir()):
            (config := Path(folder) / f"{file.name}.yaml").write_text(sixpt.starter_config(file))
            print(file.name)
            for check in sys.argv[1:] or checks:
                for line in checks[check](config):
                    print(" ", line, flush=True)
