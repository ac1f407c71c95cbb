# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
name: Set up weft
description: Builds weft for the runner's kernel, and gives a netdev an RDMA link
inputs:
  type:
    description: weft or weft_roce
    default: weft
  name:
    description: The link's name
    default: weft0
  netdev:
    description: The netdev to add it on. The default route's, if empty
    default: ""
runs:
  using: composite
  steps:
    - name: Install the headers and libraries
      shell: bash
      run: |
        packages=(gcc make iproute2 libibverbs-dev librdmacm-dev libmnl-dev
          "linux-headers-$(uname -r)")
        modinfo rdma_ucm >/dev/null 2>&1 || packages+=("linux-modules-extra-$(uname -r)")
        sudo apt-get update
        sudo apt-get install -y --no-install-recommends "${packages[@]}"
    - name: Build weft and add the link
      shell: bash
      env:
        TYPE: ${{ inputs.type }}
        NAME: ${{ inputs.name }}
        NETDEV: ${{ inputs.netdev }}
      run: sudo "$GITHUB_ACTION_PATH/../weft-setup" --type "$TYPE" --name "$NAME" --netdev "$NETDEV"
