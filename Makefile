PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
PROTOS := $(wildcard proto/invarlab_proto/*/v1/*.proto)
PROTOC = $(BIN)/python -m grpc_tools.protoc -Iproto \
	--plugin=protoc-gen-mypy=$(BIN)/protoc-gen-mypy \
	--plugin=protoc-gen-mypy_grpc=$(BIN)/protoc-gen-mypy_grpc \
	$(foreach kind,python grpc_python mypy mypy_grpc,--$(kind)_out=$(1)) $(PROTOS)

# Or podman, or buildah.
ENGINE ?= docker
TAG ?= $(shell git describe --always --dirty=-$$(date +%s) 2> /dev/null || date +%s)
# One tag for all four, though the one above may tell the time.
TAG := $(TAG)
SERVICES := gateway renderer features analysis
IMAGE = $(REGISTRY:%=%/)invarlab-$(1):$(TAG)
BUILD_ARGS = $(foreach name,BASE_IMAGE PIP_INDEX_URL $(1),$(if $($(name)),--build-arg '$(name)=$($(name))'))

.PHONY: demo test test-weights lint bench bench-gpu stubs check-stubs lock secrets images check-images

demo: $(READY)
	$(BIN)/invarlab run examples/demo.yaml --out out/demo

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

# The real trained weights that some tests load. Without them those tests skip.
test-weights: $(READY)
	$(BIN)/python -m invarlab_features.fetch timm:resnet18.tv_in1k timm:densenet121.tv_in1k \
		timm:vit_tiny_patch16_224.augreg_in21k_ft_in1k

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

# Checks that a CUDA GPU gives the numbers of the CPU, and prints the ratios on it.
bench-gpu: $(READY)
	$(BIN)/python -m benchmarks --gpu $(ARGS)

stubs: $(READY)
	$(call PROTOC,proto)

check-stubs: $(READY)
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(call PROTOC,$$fresh) && \
	for stub in $$(cd $$fresh && find . -type f); do \
		cmp $$fresh/$$stub proto/$$stub || { echo "Run: make stubs"; exit 1; }; \
	done

# Keeps the present pins where it can; ARGS=--upgrade moves them.
lock: $(READY)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --group dev --output-file requirements.lock $(ARGS)

secrets:
	@$(PYTHON) deploy/make_secrets.py

# With a REGISTRY, it pushes them and points the overlays in k8s/ at them.
images: $(SERVICES:%=image-%)
ifdef REGISTRY
	$(foreach service,$(SERVICES),$(ENGINE) push $(call IMAGE,$(service)) &&) mkdir -p k8s/release
	@{ printf 'apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nimages:\n'; \
	for name in $(SERVICES:%=invarlab-%); do \
		echo "  - {name: $$name, newName: \"$(REGISTRY)/$$name\", newTag: \"$(TAG)\"}"; \
	done; } > k8s/release/kustomization.yaml
endif
	@echo "The images have the tag $(TAG)."

image-%:
	$(ENGINE) build --file $(wildcard $*/Dockerfile services/$*/Dockerfile) --tag $(call IMAGE,$*) \
		$(call BUILD_ARGS,$(if $(filter features,$*),TORCH_INDEX_URL)) $(ARGS) .

# Runs studies through the images that buildah has built. It needs root.
check-images: $(READY)
	INVARLAB_TEST_IMAGES='$(call IMAGE,{})' $(BIN)/pytest -s tests/deployment/check_images.py

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or newer.")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
