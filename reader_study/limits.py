"""How little is too little, for a study that is planned, created or reported."""

ENOUGH_CLUSTERS = 10
ENOUGH_READERS = 4
