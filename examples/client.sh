#!/bin/sh
# Fits examples/houses.csv and prices one house, with curl. Run it from the repository's root.
set -eu

post() {
  route=$1
  shift
  curl --silent --show-error --fail-with-body --write-out '\n' \
    ${RIDGED_API_KEY:+--header "Authorization: Bearer $RIDGED_API_KEY"} \
    "${RIDGED_URL:-http://localhost:8000}$route" "$@"
}

post /fit --form file=@examples/houses.csv --form target=price --form name=houses

post /predict --json '{
  "model": "houses",
  "interval": 0.9,
  "X": [{"neighbourhood": "Riverside", "area_m2": 120, "bedrooms": 3, "year_built": 1998,
         "distance_km": 4.5, "condition": "good", "garage": "yes"}]
}'
