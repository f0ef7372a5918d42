#!/usr/bin/env bash
# From slides and their diagnoses to a model, a whole-slide study of its help, and the report.
#
#     examples/slide_study.sh SLIDES DIAGNOSES.csv NEW_FOLDER [OPTIONS OF train...]
#
# The sheet has the columns slide, label and patient. With REHEARSAL=1, simulated readers take the
# place of people. PORT is where people read; by default 8501.
set -euo pipefail
slides=${1:?give a folder of slides} sheet=${2:?give their sheet} folder=${3:?give a new folder}
port=${PORT:-8501}

tiletrial train "$slides" --sheet "$sheet" -o "$folder/model" "${@:4}"

cat > "$folder/STUDY.toml" <<'PROTOCOL'
title = "Whole-slide walk-through"
cases = "model/test_cases.csv"
assistance = "model/test_scores.csv"
readers = ["r1", "r2"]
# So that one sitting is enough. A real study keeps the default: crossover, with 14 days' washout.
design = "unaided-first"
washout_days = 0
PROTOCOL

if [ -n "${REHEARSAL:-}" ]; then
    tiletrial study create "$folder/STUDY.toml" -o "$folder/study" --rehearsal
    tiletrial study simulate "$folder/study"
else
    tiletrial study create "$folder/STUDY.toml" -o "$folder/study"
    tiletrial study invite "$folder/study" --public-url "http://127.0.0.1:$port"
    echo "Open each reader's link and rate. Press Ctrl+C when both have finished."
    tiletrial serve "$folder/study" --port "$port"
fi

tiletrial study close "$folder/study"
tiletrial analyze "$folder/study" -o "$folder/report"
