# Each target is a call into scripts/. The build itself is CMake's.
export CUDA PHOTOS

.PHONY: build all install uninstall package demo check test lint up down dsn host prefix backbone bench gpu-bundle soak fuzz sanitize
.NOTPARALLEL:

build:
	@scripts/build.sh
	@scripts/backbone.sh convnext-tiny

all:
	@scripts/stage.sh

install:
	@scripts/install.sh

uninstall:
	@packaging/install.sh --uninstall

package: all
	@scripts/package.sh

demo: up
	@scripts/demo.sh

check:
	@scripts/lint.sh quick
	@$(MAKE) -s build
	@scripts/backbone.sh resnet18
	@scripts/test.sh unit

test: build
	@scripts/backbone.sh resnet18
	@scripts/test.sh

lint:
	@scripts/lint.sh

up: build
	@scripts/server.sh up

down dsn host:
	@scripts/server.sh $@

prefix:
	@bash -c '. scripts/common.sh && echo "$$prefix"'

backbone:
	@scripts/backbone.sh "$(NAME)"

bench: build
	@scripts/bench.sh $(ONLY)

gpu-bundle: build
	@scripts/gpu_bundle.sh

soak: build
	@scripts/backbone.sh resnet18
	@scripts/soak.sh

fuzz:
	@scripts/sanitize.sh fuzz $(or $(SECONDS),300) $(ONLY)

sanitize: build
	@scripts/backbone.sh resnet18
	@scripts/sanitize.sh test
	@scripts/sanitize.sh fuzz 3
