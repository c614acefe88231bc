- name: Remove the agents
  hosts: nodes
  become: true
  roles:
    - role: hoplab_agent
      vars:
        hoplab_agent_state: absent
