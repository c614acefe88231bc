# Copy to inventory.yml. roles/*/defaults/main.yml lists every variable.
all:
  vars:
    # The controller's machine, as the nodes reach it.
    hoplab_agent_controller: https://192.168.1.10:8470
    # Where the controller role leaves it. For `hoplab serve`, give the path that it prints.
    hoplab_agent_token_file: "{{ playbook_dir }}/secrets/enrol.token"
    hoplab_agent_country: DE

controller:
  hosts:
    # This machine. For another, give only ansible_host, as for the nodes.
    lab-server:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"

nodes:
  hosts:
    pi-1: {ansible_host: 192.168.1.21}
    pi-2: {ansible_host: 192.168.1.22}
    pi-3: {ansible_host: 192.168.1.23}
    pi-4: {ansible_host: 192.168.1.24}
    laptop:
      ansible_host: 192.168.1.30
      hoplab_agent_labels: {model: laptop}
      # ansible_user: NAME                 # if it is not your own
      # hoplab_agent_interface: wlp3s0     # if it is not the first with Wi-Fi
      # hoplab_agent_meter: shelly:192.168.1.50
  vars:
    hoplab_agent_labels: {model: pi4}
