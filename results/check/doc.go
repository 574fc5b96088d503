// Package check shows a commit's run on GitHub, as one check run or commit status.
//
// It reads the store and remembers what it last sent, so a restart, an outage or a limit
// only delays it. A check is green only once its run has ended and passed the gate.
package check
