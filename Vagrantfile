# Three machines for the chaos tests, or five with NODES=5. `make jepsen-vagrant`
# boots them and runs a secured cluster on them: over ssh it gives each the
# binary, a cluster key, an admin token and a TLS certificate, all made for that
# run. See jepsen/README.md.

nodes = ENV.fetch("NODES", "3")
abort "NODES must be 3 or 5, not #{nodes.inspect}" unless %w[3 5].include?(nodes)

Vagrant.configure("2") do |config|
  config.vm.box = "debian/bookworm64"
  config.vm.synced_folder ".", "/vagrant", disabled: true
  config.vm.provision "shell", inline: "apt-get update -q && apt-get install -qy nftables"

  %w[virtualbox libvirt].each do |name|
    config.vm.provider name do |provider|
      provider.cpus = 1
      provider.memory = 1024
    end
  end

  (1..nodes.to_i).each do |i|
    config.vm.define "n#{i}" do |node|
      node.vm.hostname = "n#{i}"
      # jepsen/jepsen.mk passes the same addresses to the run.
      node.vm.network "private_network", ip: "192.168.56.1#{i}"
    end
  end
end
