# First, so that the controller's image carries them.
- name: Build the agents that the nodes need
  hosts: nodes
  gather_facts: false
  tasks:
    - name: Ask each node for its architecture
      ansible.builtin.setup:
        gather_subset: min
      # The controller is deployed all the same, and the last play reports the node.
      ignore_unreachable: true

    - name: Build
      ansible.builtin.import_role:
        name: hoplab_agent
        tasks_from: build

- name: Deploy the controller
  hosts: controller
  become: true
  roles: [hoplab_controller]

- name: Install, enrol or upgrade the agents
  hosts: nodes
  become: true
  roles: [hoplab_agent]
