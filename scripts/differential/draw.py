"""Draws random op cases and records TensorFlow's answers, for run.mjs."""
import argparse
import pathlib
import sys

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / 'fixtures'))

import record_ops  # First, since it sets TensorFlow's environment.
import op_cases
import op_oracle
from families import FAMILIES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('output', type=pathlib.Path)
parser.add_argument('seed')
parser.add_argument('count', type=int)
parser.add_argument('families', nargs='*', default=list(FAMILIES))
options = parser.parse_args()
if not set(options.families) <= set(FAMILIES):
    parser.error(f'the families are {", ".join(FAMILIES)}')

kept = []
for family in options.families:
    op_cases.start(f'{family} {options.seed}')
    for _ in range(options.count):
        FAMILIES[family]()
    lines, complaints = record_ops.record_listed(family)
    for complaint in complaints:
        if op_oracle.NO_KERNEL not in complaint:
            print(complaint)
    # What TensorFlow's CPU kernels lack is no answer to compare with.
    lines = [line for line in lines if line.get('error') != 'UNIMPLEMENTED']
    print(f'{family}: {len(lines)} cases, {sum("error" in line for line in lines)} of them errors', flush=True)
    kept += lines
op_oracle.write_lines(options.output, kept)
