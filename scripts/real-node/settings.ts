// The settings that let containerd and the kubelet run with no privilege and no cgroups.
import { image } from './image.js'
import { nodeAddress } from './namespaces.js'
import { cniFolder } from './programs.js'

export const containerdSettings = (folder: string): string => `
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${image}"
  disable_cgroup = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  restrict_oom_score_adj = true
  containerd.snapshotter = "native"
  containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
  # An unprivileged user may have 200 keys, and each container would take one.
  containerd.runtimes.runc.options.NoNewKeyring = true
  cni.bin_dir = "${cniFolder}"
  cni.conf_dir = "${folder}"
`

export const podNetwork = {
  cniVersion: '0.4.0',
  name: 'pods',
  plugins: [{ type: 'ptp', ipam: { type: 'host-local', subnet: '198.18.0.0/16' } }],
}

export const kubeletSettings = (clientCAFile: string): object => ({
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  address: nodeAddress,
  authentication: { x509: { clientCAFile } },
  featureGates: { KubeletInUserNamespace: true },
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  localStorageCapacityIsolation: false,
  resolvConf: '',
  evictionHard: { 'nodefs.available': '0%', 'imagefs.available': '0%' },
  imageGCHighThresholdPercent: 100,
})
