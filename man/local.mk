dist_man_MANS += man/memgc-mark.1 man/memgc-probes.1
