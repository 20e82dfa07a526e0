/*
 * Starts the flightrecd that lies beside this program, detached: in a session of its own, nobody's
 * child here, and with no descriptor of the caller's.
 */
#pragma once

/* argv is all of its arguments. Gives a socket to its stdin, and a pipe from its stderr. */
int launch_recorder(char *const *argv, int *owner, int *log);
