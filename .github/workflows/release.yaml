# A tag such as v0.2.0 builds each platform's binary. It then signs and publishes the image, the chart, and the files of
# `npm run release`.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  # The SBOM names one Node, so every job uses the same.
  versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      node: ${{ steps.node.outputs.node-version }}
    steps:
      - uses: actions/checkout@v4
      - id: node
        uses: actions/setup-node@v4
        with:
          node-version: 24
          check-latest: true
      - name: Check the tag against package.json
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"

  # A binary holds code that V8 compiled for its platform, and the build runs it. So none is cross-built.
  archive:
    needs: versions
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ needs.versions.outputs.node }}
      - run: npm run release -- --only-archive
        shell: bash
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: release/*.tar.gz
          if-no-files-found: error

  publish:
    needs: [ci, versions, archive]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
      # cosign signs as this workflow, so there is no key to keep.
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ needs.versions.outputs.node }}
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: sigstore/cosign-installer@v4.0.0
      - uses: actions/download-artifact@v4
        with:
          pattern: archive-*
          path: ${{ runner.temp }}/archives
          merge-multiple: true
      - name: Name the version and the image
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
          } >> "$GITHUB_ENV"
      - name: Build the files
        run: |
          npm run release -- --archives "$RUNNER_TEMP/archives" --image "$IMAGE" \
            --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          awk -v version="$VERSION" '/^## / { wanted = $2 == version; next } wanted' CHANGELOG.md > "$RUNNER_TEMP/notes.md"
          test -s "$RUNNER_TEMP/notes.md"
      - name: Sign the checksums, and verify them as a user would
        working-directory: release
        run: |
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
          cosign verify-blob --bundle SHA256SUMS.sigstore.json \
            --certificate-identity "$GITHUB_SERVER_URL/$GITHUB_WORKFLOW_REF" \
            --certificate-oidc-issuer https://token.actions.githubusercontent.com SHA256SUMS
          sha256sum --check SHA256SUMS
      - name: Push and sign the image and the chart
        env:
          GH_TOKEN: ${{ github.token }}
        shell: bash
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$IMAGE:$VERSION" --sbom=true --push \
            --metadata-file "$RUNNER_TEMP/image.json" .
          cosign sign --yes "$IMAGE@$(jq --raw-output '."containerimage.digest"' "$RUNNER_TEMP/image.json")"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm push "release/graceguard-chart-$VERSION.tgz" "oci://$IMAGE/charts" 2>&1 | tee "$RUNNER_TEMP/chart.log"
          cosign sign --yes "$IMAGE/charts/graceguard@$(awk '$1 == "Digest:" { print $2 }' "$RUNNER_TEMP/chart.log")"
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file "$RUNNER_TEMP/notes.md" release/*
