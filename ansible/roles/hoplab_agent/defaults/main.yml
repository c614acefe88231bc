# present installs, enrols and upgrades. absent removes.
hoplab_agent_state: present
# With absent: also delete the node's key and unsent results. Its name stays enrolled to that key.
hoplab_agent_purge: false

# https://HOST:PORT. Use an address: a static agent cannot look up .local names.
hoplab_agent_controller: ""
# On the machine that runs Ansible. It is needed only for a node that is not enrolled yet.
hoplab_agent_token_file: ""
# On the same machine: the agents. In this folder the role builds them, and in another it only looks.
hoplab_agent_dist: "{{ hoplab_agent_sources }}/dist"

hoplab_agent_name: "{{ inventory_hostname }}"
# Empty: the first with Wi-Fi, or else wlan0.
hoplab_agent_interface: ""
hoplab_agent_labels: {}
hoplab_agent_meter: auto
hoplab_agent_one_radio: false
# What `hoplab selftest` has told you to give as --wifi-quirks.
hoplab_agent_wifi_quirks: []
# What the lab's users may run on the node: [commands], or [commands, routing].
hoplab_agent_allow: []

# Two letters. A Raspberry Pi keeps Wi-Fi blocked until it has a country.
hoplab_agent_country: ""
hoplab_agent_bluetooth: true
hoplab_agent_babeld: true
# Packages of further routing daemons: bird2, batmand, batctl.
hoplab_agent_daemons: []
