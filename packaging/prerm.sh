#!/bin/sh
[ "$1" != remove ] || update-alternatives --quiet --remove pg_annotate @command@
