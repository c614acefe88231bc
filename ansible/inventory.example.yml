# Copy to inventory.yml. roles/*/defaults/main.yml lists every variable.
all:
  vars:
    hoplab_agent_controller: https://192.168.1.10:8470
    # Where the controller role leaves it. For `hoplab serve`, give the path that it prints.
    hoplab_agent_token_file: "{{ playbook_dir }}/secrets/enrol.token"
    hoplab_agent_country: DE

controller:
  hosts:
    lab-server: {ansible_host: 192.168.1.10}

nodes:
  hosts:
    pi-1: {ansible_host: 192.168.1.21}
    pi-2: {ansible_host: 192.168.1.22}
    pi-3: {ansible_host: 192.168.1.23}
    pi-4: {ansible_host: 192.168.1.24, hoplab_agent_meter: "shelly:192.168.1.50"}
    laptop:
      ansible_host: 192.168.1.30
      hoplab_agent_interface: wlp3s0
      hoplab_agent_labels: {model: laptop}
  vars:
    hoplab_agent_labels: {model: pi4}
